package export

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/internal/rawjson"
)

// ChromeTrace writes the same timeline as [Perfetto] in Chrome's JSON trace format, which more viewers read.
// A group of tracks is a process there, and a track is a thread.
func ChromeTrace(w io.Writer, d *analyze.Diagnosis) error {
	t := newTimeline(d)
	chrome := &chromeWriter{out: bufio.NewWriterSize(w, timelineBuffer), origin: t.origin}
	chrome.print(`{"displayTimeUnit":"ns","traceEvents":[`)
	for group, gpu := range d.GPUs {
		chrome.name("process_name", group, 0, t.groupName(gpu))
		for track, name := range GPUTracks {
			chrome.name("thread_name", group, track, name)
		}
	}
	requestsNamed := false
	t.eachSlice(func(s placedSlice) {
		if s.group == t.requestGroup() && !requestsNamed {
			chrome.name("process_name", s.group, 0, "requests")
			requestsNamed = true
		}
		chrome.slice(s)
	})
	chrome.print("\n]}\n")
	return chrome.out.Flush()
}

// chromeWriter writes the events of a trace, one a line.
type chromeWriter struct {
	out    *bufio.Writer
	origin time.Duration
	// separator goes before the next event. It is empty before the first.
	separator string
}

func (w *chromeWriter) print(text string) {
	_, _ = w.out.WriteString(text) // Flush reports the first error.
}

// event writes an object with a track's ids and then the given JSON members.
func (w *chromeWriter) event(group, track int, members string) {
	w.print(fmt.Sprintf("%s\n{\"pid\":%d,\"tid\":%d,%s}", w.separator, group+1, track+1, members))
	w.separator = ","
}

// name writes the metadata event that names a process or a thread.
func (w *chromeWriter) name(kind string, group, track int, name string) {
	w.event(group, track, fmt.Sprintf(`"ph":"M","name":%s,"args":{"name":%s}`, quote(kind), quote(name)))
}

func (w *chromeWriter) slice(s placedSlice) {
	category := s.Track
	if category == "" {
		category = "requests"
	}
	w.event(s.group, s.track, fmt.Sprintf(`"ph":"X","name":%s,"cat":%s,"ts":%s,"dur":%s,"args":{"detail":%s}`,
		quote(s.Name), quote(category), microseconds(s.Start-w.origin), microseconds(s.End-s.Start), quote(s.Detail)))
}

func quote(text string) string {
	return string(rawjson.Quote(human.Printable(text)))
}

// microseconds writes a duration exactly, which a float could not.
func microseconds(d time.Duration) string {
	return fmt.Sprintf("%d.%03d", d/time.Microsecond, d%time.Microsecond)
}
