// Package report writes the results of package analyze for people and for tools.
package report

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/reprise/reprise/analyze"
)

// Style is how text is shown. The zero value is plain.
type Style struct {
	// Terminal adds emphasis and bars.
	Terminal bool
}

// JSON writes a result for scripts.
func JSON[T *analyze.Summary | *analyze.Comparison | *analyze.Diagnosis | []analyze.Request | *analyze.RequestDetail | analyze.RequestLatency](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// page builds a text report. Everything added to it is made [Printable].
type page struct {
	Style
	text strings.Builder
}

func (p *page) writeTo(w io.Writer) error {
	_, err := io.WriteString(w, p.text.String())
	return err
}

func (p *page) title(text string, simulated bool) {
	if simulated {
		text += "  [simulated]"
	}
	p.heading(text)
}

func (p *page) heading(text string) {
	p.gap()
	p.text.WriteString(p.bold(Printable(text)) + "\n")
}

func (p *page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

func (p *page) line(text string) { p.text.WriteString(Printable(text) + "\n") }

// paragraph wraps text, and lines its later lines up after the label.
func (p *page) paragraph(label, text string) {
	const width = 110
	line := label
	for i, word := range strings.Fields(Printable(text)) {
		if i > 0 && runewidth.StringWidth(line+word) > width {
			p.line(strings.TrimRight(line, " "))
			line = strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	p.line(strings.TrimRight(line, " "))
}

func (p *page) bold(text string) string {
	if p.Terminal {
		return "\x1b[1m" + text + "\x1b[0m"
	}
	return text
}

// table takes an "l" or "r" for each column's alignment. header may be nil.
func (p *page) table(alignment string, header []string, rows [][]string) {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	widths := make([]int, len(alignment))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(Printable(cell)))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			pad := runewidth.FillRight
			if alignment[i] == 'r' {
				pad = runewidth.FillLeft
			}
			line.WriteString("  " + pad(Printable(cell), widths[i]))
		}
		text := strings.TrimRight(line.String(), " ")
		if n == 0 && header != nil {
			text = p.bold(text)
		}
		p.text.WriteString(text + "\n")
	}
}

// bar draws a share of the whole, on a terminal only.
func (p *page) bar(share float64) string {
	const width = 20
	if !p.Terminal {
		return ""
	}
	return strings.Repeat("█", max(0, min(width, int(share*width+0.5))))
}
