package page

import (
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// Tone is what a cell means to the reader. HTML shows it as a colour.
type Tone uint8

// These are the tones.
const (
	Neutral Tone = iota
	Good
	Bad
	// Aside is for a remark on the figures beside it.
	Aside
)

// Engine is an engine's place among those that a page compares, counted from 1.
type Engine int

// NoEngine is the Engine of everything else.
const NoEngine Engine = 0

// Colour returns the colour that the engine has in every table and chart. It is empty for NoEngine.
func (e Engine) Colour() chart.Colour {
	if e == NoEngine {
		return ""
	}
	return chart.Engine(int(e) - 1)
}

// Cell is one value of a table.
type Cell struct {
	Text string
	// Tone is Neutral for a cell that takes the tone of its column.
	Tone Tone
	// Nested indents the cell, to show that its row is a part of one above.
	Nested bool
	// Engine is set if the cell names an engine.
	Engine Engine
	// Link, unless zero, is where a click on the cell leads in HTML.
	Link chart.Link
	// Full, unless empty, is what Text abridges. HTML shows it on request.
	Full string
}

// Linked returns a cell that leads to a place in a chart.
func Linked(text string, link chart.Link) Cell {
	return Cell{Text: text, Link: link}
}

// Plain returns a cell that is only text.
func Plain(text string) Cell {
	return Cell{Text: text}
}

// Nested returns the label of a row that is a part of one above.
func Nested(text string) Cell {
	return Cell{Text: text, Nested: true}
}

// Column is the header and the look of one column.
type Column struct {
	Header Cell
	// AlignRight is set for figures.
	AlignRight bool
	// Tone is that of the cells that have none of their own.
	Tone Tone
}

// Left returns a column for words.
func Left(header string) Column {
	return Column{Header: Plain(header)}
}

// Right returns a column for figures.
func Right(header string) Column {
	return Column{Header: Plain(header), AlignRight: true}
}

// Remarks returns a column without a header, for remarks on the figures before it.
func Remarks() Column {
	return Column{Tone: Aside}
}

// Row is the cells of one line. It may have fewer than its table has columns, and one with none is a gap.
type Row []Cell

// Table is rows of cells under columns.
type Table struct {
	Columns []Column
	Rows    []Row
	// NoHeader leaves out the line of headers.
	NoHeader bool
}

// NewTable returns a table without rows.
func NewTable(columns ...Column) *Table {
	return &Table{Columns: columns}
}

// NewFacts returns a table for rows of a label and a value, which has no header.
func NewFacts() *Table {
	return &Table{Columns: []Column{Left(""), Left("")}, NoHeader: true}
}

// AddColumns adds columns on the right.
func (t *Table) AddColumns(columns ...Column) {
	t.Columns = append(t.Columns, columns...)
}

// AddRow adds a row of cells.
func (t *Table) AddRow(cells ...Cell) {
	t.Rows = append(t.Rows, cells)
}

// AddLabelled adds a row of a label and plain values.
func (t *Table) AddLabelled(label Cell, values ...string) {
	row := Row{label}
	for _, value := range values {
		row = append(row, Plain(value))
	}
	t.AddRow(row...)
}

// EndRowWith adds cells to the last row.
func (t *Table) EndRowWith(cells ...Cell) {
	last := &t.Rows[len(t.Rows)-1]
	*last = append(*last, cells...)
}

// Add adds a row of plain cells.
func (t *Table) Add(label string, values ...string) {
	t.AddLabelled(Plain(label), values...)
}

// LinkRows gives the first cell of some rows a link. The keys are the rows' indices.
func (t *Table) LinkRows(links map[int]chart.Link) {
	for row, link := range links {
		t.Rows[row][0].Link = link
	}
}

// AddGap sets the next row apart from those above.
func (t *Table) AddGap() {
	t.AddRow()
}

// printable returns a copy whose text is printable, and in which every row but a gap has a cell for each column.
func (t *Table) printable() Table {
	clean := Table{NoHeader: t.NoHeader}
	for _, column := range t.Columns {
		column.Header.Text = human.Printable(column.Header.Text)
		clean.AddColumns(column)
	}
	for _, row := range t.Rows {
		if row.isGap() {
			clean.AddGap()
			continue
		}
		cells := make(Row, len(t.Columns))
		for i, cell := range row {
			cell.Text = human.Printable(cell.Text)
			cell.Full = human.Printable(cell.Full)
			cells[i] = cell
		}
		clean.AddRow(cells...)
	}
	return clean
}

func (t *Table) header() Row {
	var row Row
	for _, column := range t.Columns {
		row = append(row, column.Header)
	}
	return row
}

func (r Row) isGap() bool {
	return len(r) == 0
}
