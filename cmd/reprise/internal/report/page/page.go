// Package page holds a report as a list of blocks, and writes it as text, Markdown or HTML.
//
// Whoever builds a page says what each part is: a heading, a bullet, a cell that is good news. The renderers never
// infer that from the words, which may be a user's. Any text may be passed in, since the page makes it printable and
// each renderer escapes it.
package page

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// Format is what a page is written as.
type Format uint8

// These are the formats.
const (
	Text Format = iota
	Markdown
	HTML
)

// Style is how a page is shown. The zero value is plain text.
type Style struct {
	Format Format
	// Terminal adds emphasis and bars to text.
	Terminal bool
}

// Page is a report that is being built. Its methods add blocks from top to bottom.
type Page struct {
	Style
	blocks []block
}

type blockKind uint8

const (
	titleBlock blockKind = iota
	headingBlock
	leadBlock
	paragraphBlock
	bulletBlock
	labelledBlock
	lineBlock
	codeBlock
	gapBlock
	tableBlock
	chartsBlock
	foldBlock
	endFoldBlock
)

// block is one part of a page. All of its text is printable.
type block struct {
	kind blockKind
	text string

	origin   Origin         // for a title
	alarming bool           // for a lead
	label    string         // for a labelled paragraph
	margin   Margin         // for a labelled paragraph
	link     chart.Link     // for a labelled paragraph or a line
	full     string         // for a labelled paragraph
	table    Table          // for a table
	charts   []*chart.Chart // for charts
}

// markedText returns the block's text, followed by the mark of a simulated title if it is one.
func (b block) markedText() string {
	if mark := b.origin.Mark(); mark != "" {
		return b.text + "  [" + mark + "]"
	}
	return b.text
}

// New returns an empty page.
func New(style Style) *Page {
	return &Page{Style: style}
}

// Write renders the page in its format.
func (p *Page) Write(w io.Writer) error {
	switch p.Format {
	case Text:
		return writeText(w, p.blocks, p.Terminal)
	case Markdown:
		return writeMarkdown(w, p.blocks)
	case HTML:
		return writeHTML(w, p.blocks)
	default:
		return fmt.Errorf("unknown format %d", p.Format)
	}
}

func (p *Page) add(b block) {
	b.text = human.Printable(b.text)
	b.full = human.Printable(b.full)
	b.label = human.Printable(b.label)
	p.blocks = append(p.blocks, b)
}

// Origin says which of a report's figures were not measured on a real engine. The zero value means that all were.
type Origin struct{ Simulated, Predicted bool }

// Mark returns the words that say so, or "".
func (o Origin) Mark() string {
	var words []string
	if o.Predicted {
		words = append(words, "predicted")
	}
	if o.Simulated {
		words = append(words, "simulated")
	}
	return strings.Join(words, ", ")
}

// Title starts a report, and says where its figures come from.
func (p *Page) Title(text string, origin Origin) {
	p.add(block{kind: titleBlock, text: text, origin: origin})
}

// Heading starts a section.
func (p *Page) Heading(text string) {
	p.add(block{kind: headingBlock, text: text})
}

// Lead adds the report's answer, in a sentence or two.
func (p *Page) Lead(text string) {
	p.add(block{kind: leadBlock, text: text})
}

// Alarm adds a lead that is bad news.
func (p *Page) Alarm(text string) {
	p.add(block{kind: leadBlock, text: text, alarming: true})
}

// Paragraph adds prose, which is indented and wrapped in text.
func (p *Page) Paragraph(text string) {
	p.add(block{kind: paragraphBlock, text: text})
}

// Bullet adds an item of a list.
func (p *Page) Bullet(text string) {
	p.add(block{kind: bulletBlock, text: text})
}

// Margin is the room to the left of a labelled paragraph in text.
type Margin struct {
	// Indent is the spaces before the label.
	Indent int
	// Width is the columns that the label is padded to.
	Width int
}

// Labelled adds a paragraph with a label in its margin.
func (p *Page) Labelled(margin Margin, label, text string) {
	p.add(block{kind: labelledBlock, margin: margin, label: label, text: text})
}

// LabelledCell is [Page.Labelled] for a text that has a link or is abridged.
func (p *Page) LabelledCell(margin Margin, label string, cell Cell) {
	p.add(block{kind: labelledBlock, margin: margin, label: label, text: cell.Text, link: cell.Link, full: cell.Full})
}

// LinkedLine is [Page.Line] for a text that leads to a place in a chart.
func (p *Page) LinkedLine(text string, link chart.Link) {
	p.add(block{kind: lineBlock, text: text, link: link})
}

// Line adds prose that text shows as it is, with its own indent and without wrapping.
func (p *Page) Line(text string) {
	p.add(block{kind: lineBlock, text: text})
}

// Code adds one line whose spaces matter in every format.
func (p *Page) Code(line string) {
	p.add(block{kind: codeBlock, text: line})
}

// Gap adds an empty line to text. The other formats space their blocks by themselves.
func (p *Page) Gap() {
	p.add(block{kind: gapBlock})
}

// Table adds a copy of a table.
func (p *Page) Table(t *Table) {
	p.add(block{kind: tableBlock, table: t.printable()})
}

// ShowsCharts reports whether the format has charts, and so whether they are worth making.
func (p *Page) ShowsCharts() bool {
	return p.Format == HTML
}

// Charts adds a group of charts, without those that are nil.
func (p *Page) Charts(charts ...*chart.Chart) {
	group := block{kind: chartsBlock}
	for _, c := range charts {
		if c == nil {
			continue
		}
		if c.Linked {
			c.ZoomGroup = strconv.Itoa(len(p.blocks)) // No other group has this position.
		}
		group.charts = append(group.charts, c)
	}
	if len(group.charts) > 0 {
		p.add(group)
	}
}

// Fold hides the blocks from here to [Page.EndFold] behind a summary, until the reader opens them.
// Text shows the summary as a heading.
func (p *Page) Fold(summary string) {
	p.add(block{kind: foldBlock, text: summary})
}

// EndFold ends what [Page.Fold] began.
func (p *Page) EndFold() {
	p.add(block{kind: endFoldBlock})
}
