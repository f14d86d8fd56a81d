package page

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/report/assets"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// htmlPage is what the template sees. The template escapes all of it but Style and Script.
type htmlPage struct {
	Title string
	// Mark joins the origins of all the titles. Every title bears it.
	Mark   string
	Blocks []htmlBlock
	// Charts holds the data of all the figures, for the script.
	Charts []*chart.Chart
	Style  template.CSS
	Script template.JS
	// Policy is the page's content security policy.
	Policy string
}

type htmlBlock struct {
	// Kind is one of htmlKinds.
	Kind     string
	Label    string
	Alarming bool
	htmlCell
	// Header is nil for a table without one.
	Header  []htmlCell
	Rows    []htmlRow
	Figures []htmlFigure
}

type htmlRow struct {
	Cells []htmlCell
	// Apart is set for the row after a gap.
	Apart bool
}

type htmlCell struct {
	Text  string
	Class string
	// Colour, unless empty, is that of a chip before the text.
	Colour chart.Colour
	// Link and Full are as in [Cell].
	Link chart.Link
	Full string
}

type htmlFigure struct {
	*chart.Chart
	// Index is the chart's position in the page's Charts.
	Index int
}

// htmlKinds gives the template's name for each kind of block that it shows.
var htmlKinds = map[blockKind]string{
	titleBlock:     "title",
	headingBlock:   "heading",
	leadBlock:      "lead",
	paragraphBlock: "paragraph",
	lineBlock:      "paragraph",
	bulletBlock:    "bullet",
	labelledBlock:  "labelled",
	codeBlock:      "code",
	tableBlock:     "table",
	chartsBlock:    "charts",
	foldBlock:      "fold",
	endFoldBlock:   "endfold",
}

// toneClasses gives the style sheet's class for each tone that has one.
var toneClasses = map[Tone]string{Good: "good", Bad: "bad", Aside: "aside"}

func writeHTML(w io.Writer, blocks []block) error {
	layout, err := template.New("page").Parse(assets.Template)
	if err != nil {
		return err
	}
	script := assets.Script()
	out := &htmlPage{
		Mark: Origin{
			Simulated: slices.ContainsFunc(blocks, func(b block) bool { return b.origin.Simulated }),
			Predicted: slices.ContainsFunc(blocks, func(b block) bool { return b.origin.Predicted }),
		}.Mark(),
		Charts: []*chart.Chart{}, // The script needs an array, even an empty one.
		Style:  template.CSS(assets.Style()),
		Script: template.JS(script),
		Policy: securityPolicy(script),
	}
	if len(blocks) > 0 {
		out.Title = blocks[0].markedText()
	}
	for _, b := range blocks {
		out.add(b)
	}
	return layout.Execute(w, out)
}

// securityPolicy lets a page run this one script, and load nothing.
func securityPolicy(script string) string {
	digest := sha256.Sum256([]byte(script))
	return "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-" +
		base64.StdEncoding.EncodeToString(digest[:]) + "'"
}

func (p *htmlPage) add(b block) {
	shown := htmlBlock{
		Kind:     htmlKinds[b.kind],
		Label:    b.label,
		Alarming: b.alarming,
		htmlCell: htmlCell{Text: strings.TrimSpace(b.text), Link: b.link, Full: b.full},
	}
	switch b.kind {
	case codeBlock:
		shown.Text = b.text
	case tableBlock:
		shown.Rows = htmlRows(b.table)
		if !b.table.NoHeader {
			shown.Header = htmlCells(b.table.header(), b.table.Columns)
		}
	case chartsBlock:
		for _, c := range b.charts {
			shown.Figures = append(shown.Figures, htmlFigure{Chart: c, Index: len(p.Charts)})
			p.Charts = append(p.Charts, c)
		}
	default:
	}
	p.Blocks = append(p.Blocks, shown)
}

func htmlRows(t Table) []htmlRow {
	var rows []htmlRow
	afterGap := false
	for _, row := range t.Rows {
		if !row.isGap() {
			rows = append(rows, htmlRow{Cells: htmlCells(row, t.Columns), Apart: afterGap})
		}
		afterGap = row.isGap()
	}
	return rows
}

func htmlCells(row Row, columns []Column) []htmlCell {
	var cells []htmlCell
	for i, cell := range row {
		cells = append(cells, htmlCell{
			Text:   strings.TrimSpace(cell.Text),
			Class:  cellClass(cell, columns[i]),
			Colour: cell.Engine.Colour(),
			Link:   cell.Link,
			Full:   cell.Full,
		})
	}
	return cells
}

func cellClass(cell Cell, column Column) string {
	class := "l"
	if column.AlignRight {
		class = "r"
	}
	if cell.Nested {
		class += " inner"
	}
	tone := cell.Tone
	if tone == Neutral {
		tone = column.Tone
	}
	if tone != Neutral {
		class += " " + toneClasses[tone]
	}
	return class
}
