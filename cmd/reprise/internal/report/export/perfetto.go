package export

import (
	"bufio"
	"io"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
)

// These are the numbers of fields in Perfetto's trace.proto, each named for its message and its field.
const (
	tracePacket protowire.Number = 1

	packetTimestamp       protowire.Number = 8
	packetSequenceID      protowire.Number = 10
	packetTrackEvent      protowire.Number = 11
	packetTrackDescriptor protowire.Number = 60

	trackUUID          protowire.Number = 1
	trackName          protowire.Number = 2
	trackParentUUID    protowire.Number = 5
	trackChildOrdering protowire.Number = 11
	trackSiblingRank   protowire.Number = 12

	eventType      protowire.Number = 9
	eventTrackUUID protowire.Number = 11
	eventCategory  protowire.Number = 22
	eventName      protowire.Number = 23
)

// These are values of trace.proto's enums.
const (
	typeSliceBegin   = 1
	typeSliceEnd     = 2
	orderingExplicit = 3
)

// Perfetto writes each GPU's steps, kernels and idle gaps, and any requests, in Perfetto's own format.
// That has no negative times, so a timeline that starts before zero is moved to start there.
func Perfetto(w io.Writer, d *analyze.Diagnosis) error {
	t := newTimeline(d)
	perfetto := &perfettoWriter{out: bufio.NewWriterSize(w, timelineBuffer), origin: t.origin}
	for group, gpu := range d.GPUs {
		perfetto.describeGPU(group, t.groupName(gpu))
	}
	for track := range t.requestTracks {
		perfetto.describe(namedTrack(trackID(t.requestGroup(), track), "requests"))
	}
	t.eachSlice(perfetto.slice)
	return perfetto.out.Flush()
}

// groupID returns the UUID of the track that holds a GPU's tracks. Their own UUIDs follow it.
func groupID(group int) uint64 {
	return uint64(1 + group*(1+len(GPUTracks)))
}

func trackID(group, track int) uint64 {
	return groupID(group) + 1 + uint64(track)
}

// perfettoWriter writes the packets of a trace.
type perfettoWriter struct {
	out    *bufio.Writer
	origin time.Duration
}

func (w *perfettoWriter) packet(packet message) {
	packet = packet.number(packetSequenceID, 1)
	_, _ = w.out.Write(message{}.nested(tracePacket, packet)) // Flush reports the first error.
}

func (w *perfettoWriter) describe(track message) {
	w.packet(message{}.nested(packetTrackDescriptor, track))
}

func (w *perfettoWriter) describeGPU(group int, name string) {
	w.describe(namedTrack(groupID(group), name).number(trackChildOrdering, orderingExplicit))
	for track, name := range GPUTracks {
		w.describe(namedTrack(trackID(group, track), name).
			number(trackParentUUID, groupID(group)).
			number(trackSiblingRank, uint64(track)))
	}
}

func namedTrack(id uint64, name string) message {
	return message{}.number(trackUUID, id).text(trackName, name)
}

func (w *perfettoWriter) slice(s placedSlice) {
	track := trackID(s.group, s.track)
	begin := message{}.number(eventType, typeSliceBegin).number(eventTrackUUID, track).text(eventName, s.Name)
	if s.Detail != "" {
		begin = begin.text(eventCategory, s.Detail)
	}
	w.event(s.Start, begin)
	w.event(s.End, message{}.number(eventType, typeSliceEnd).number(eventTrackUUID, track))
}

func (w *perfettoWriter) event(at time.Duration, event message) {
	w.packet(message{}.number(packetTimestamp, uint64(at-w.origin)).nested(packetTrackEvent, event))
}

// message is an encoded protobuf message. Each method appends a field, and returns the longer message.
type message []byte

func (m message) number(field protowire.Number, n uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), n)
}

func (m message) text(field protowire.Number, text string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), human.Printable(text))
}

func (m message) nested(field protowire.Number, inner message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), inner)
}
