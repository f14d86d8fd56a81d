// Package excerpt cuts a text report short, for the demo and the manual.
package excerpt

import (
	"bytes"
	"io"
)

// mark is the line that stands for what was left out.
const mark = "  ...\n"

// Writer passes on the first paragraphs of a text. If there are more, it writes a line of dots in their place.
type Writer struct {
	out io.Writer
	// paragraphs counts those that are still to be shown, the current one included.
	paragraphs int
	// midLine is set while a line has begun and not ended.
	midLine bool
}

// NewWriter returns a writer that shows so many paragraphs. An empty line ends a paragraph.
func NewWriter(out io.Writer, paragraphs int) *Writer {
	return &Writer{out: out, paragraphs: paragraphs}
}

func (w *Writer) Write(text []byte) (int, error) {
	var shown []byte
	for line := range bytes.Lines(text) {
		if w.paragraphs == 0 {
			break
		}
		if !w.midLine && string(line) == "\n" {
			w.paragraphs--
		}
		w.midLine = !bytes.HasSuffix(line, []byte("\n"))
		if w.paragraphs == 0 {
			line = []byte(mark)
		}
		shown = append(shown, line...)
	}
	_, err := w.out.Write(shown)
	return len(text), err
}
