package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/rawjson"
)

// tracks are in the order in which they are shown.
var tracks = []string{"steps", "kernels", "communication", "copies", "idle"}

func timelineName(d *analyze.Diagnosis, gpu analyze.GPU) string {
	if d.Simulated {
		return gpuName(gpu) + " [simulated]"
	}
	return gpuName(gpu)
}

func gpuPosition(d *analyze.Diagnosis, id int) int {
	return slices.IndexFunc(d.GPUs, func(gpu analyze.GPU) bool { return gpu.ID == id })
}

// requestSlice is a request's wait for its first token, or the rest of it.
type requestSlice struct {
	analyze.Slice
	lane int
}

// requestSlices gives each request the first lane that is free. zero is the earliest time to show.
func requestSlices(d *analyze.Diagnosis) (all []requestSlice, lanes int, zero time.Duration) {
	var busyUntil []time.Duration
	zero = min(0, d.From)
	for _, r := range d.Requests {
		lane := slices.IndexFunc(busyUntil, func(until time.Duration) bool { return until <= r.At })
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		first := r.At + r.TTFT.Total
		busyUntil[lane], zero = first+r.Decode.Total, min(zero, r.At)
		all = append(all, requestSlice{analyze.Slice{Name: "ttft", Detail: r.ID, Start: r.At, End: first}, lane},
			requestSlice{analyze.Slice{Name: "decode", Detail: r.ID, Start: first, End: busyUntil[lane]}, lane})
	}
	return all, len(busyUntil), zero
}

// message is protobuf. The numbers of its fields are those of Perfetto's trace.proto.
type message []byte

func (m message) number(field protowire.Number, n uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), n)
}

func (m message) text(field protowire.Number, text string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), Printable(text))
}

func (m message) nested(field protowire.Number, inner message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), inner)
}

// Perfetto writes each GPU's steps, kernels and idle gaps, and any requests, in Perfetto's own format,
// which has no negative times: a window that starts before zero is moved there.
func Perfetto(w io.Writer, d *analyze.Diagnosis) error {
	const (
		tracePacket                                    = 1
		timestamp, sequence, trackEvent, trackDescribe = 8, 10, 11, 60
		uuid, trackName, parent, childOrder, rank      = 1, 2, 5, 11, 12
		eventType, eventTrack, category, eventName     = 9, 11, 22, 23
		begin, end, explicitOrder                      = 1, 2, 3
	)
	out := bufio.NewWriterSize(w, 1<<20)
	write := func(packet message) { _, _ = out.Write(message{}.nested(tracePacket, packet.number(sequence, 1))) } // Flush reports errors
	trackID := func(gpu, track int) uint64 { return uint64(gpu*(len(tracks)+1) + track + 2) }
	for g, gpu := range d.GPUs {
		write(message{}.nested(trackDescribe, message{}.number(uuid, trackID(g, -1)).text(trackName, timelineName(d, gpu)).number(childOrder, explicitOrder)))
		for t, name := range tracks {
			write(message{}.nested(trackDescribe, message{}.number(uuid, trackID(g, t)).text(trackName, name).number(parent, trackID(g, -1)).number(rank, uint64(t))))
		}
	}
	requests, lanes, zero := requestSlices(d)
	for lane := range lanes {
		write(message{}.nested(trackDescribe, message{}.number(uuid, trackID(len(d.GPUs), lane)).text(trackName, "requests")))
	}
	writeSlice := func(s analyze.Slice, track uint64) {
		event := message{}.number(eventType, begin).number(eventTrack, track).text(eventName, s.Name)
		if s.Detail != "" {
			event = event.text(category, s.Detail)
		}
		write(message{}.number(timestamp, uint64(s.Start-zero)).nested(trackEvent, event))
		write(message{}.number(timestamp, uint64(s.End-zero)).nested(trackEvent, message{}.number(eventType, end).number(eventTrack, track)))
	}
	for s := range d.Slices() {
		writeSlice(s, trackID(gpuPosition(d, s.GPU), slices.Index(tracks, s.Track)))
	}
	for _, r := range requests {
		writeSlice(r.Slice, trackID(len(d.GPUs), r.lane))
	}
	return out.Flush()
}

// ChromeTrace writes what [Perfetto] does as JSON, which more viewers read.
func ChromeTrace(w io.Writer, d *analyze.Diagnosis) error {
	out, separator := bufio.NewWriterSize(w, 1<<20), `{"displayTimeUnit":"ns","traceEvents":[`
	event := func(gpu, track int, fields string) {
		_, _ = fmt.Fprintf(out, "%s\n{\"pid\":%d,\"tid\":%d,%s}", separator, gpu+1, track+1, fields) // Flush reports errors
		separator = ","
	}
	quote := func(text string) string { return string(rawjson.Quote(Printable(text))) }
	microseconds := func(t time.Duration) string { return fmt.Sprintf("%d.%03d", t/1000, t%1000) }
	for g, gpu := range d.GPUs {
		event(g, 0, `"ph":"M","name":"process_name","args":{"name":`+quote(timelineName(d, gpu))+`}`)
		for t, name := range tracks {
			event(g, t, `"ph":"M","name":"thread_name","args":{"name":`+quote(name)+`}`)
		}
	}
	requests, lanes, zero := requestSlices(d)
	writeSlice := func(s analyze.Slice, group, track int) {
		event(group, track, fmt.Sprintf(`"ph":"X","name":%s,"cat":%s,"ts":%s,"dur":%s,"args":{"detail":%s}`,
			quote(s.Name), quote(cmp.Or(s.Track, "requests")), microseconds(s.Start-zero), microseconds(s.End-s.Start), quote(s.Detail)))
	}
	for s := range d.Slices() {
		writeSlice(s, gpuPosition(d, s.GPU), slices.Index(tracks, s.Track))
	}
	if lanes > 0 {
		event(len(d.GPUs), 0, `"ph":"M","name":"process_name","args":{"name":"requests"}`)
	}
	for _, r := range requests {
		writeSlice(r.Slice, len(d.GPUs), r.lane)
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}
