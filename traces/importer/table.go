package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
)

// maxTitleLines is how many lines of title a table's header may have above it.
const maxTitleLines = 100

// header is a line that may be where a table starts.
type header struct {
	// offset is where the next line starts.
	line, offset int
	delimiter    rune
	names        []string
	// format is nil unless the names are a format's marks.
	format *format
	// needed has the columns of the time, the input and the output that it has.
	needed []int
	// score is higher for a line that is more surely the header.
	score int
}

func newTableReader(r io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.ReuseRecord = true
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

// findHeader returns the first line with a format's marks, or else the first that names the most needed columns.
func (f *file) findHeader(t *text) (best header) {
	number, offset := 0, 0
	for line := range bytes.Lines(t.head()) {
		number++
		offset += len(line)
		if number > maxTitleLines {
			break
		}
		for _, delimiter := range ",;\t|" {
			names, err := newTableReader(bytes.NewReader(line), delimiter).Read()
			if err != nil || len(names) > maxFields {
				continue
			}
			h := header{line: number, offset: offset, delimiter: delimiter, names: names}
			f.rate(&h)
			if len(names) < 2 && h.score == 0 {
				continue
			}
			if best.names == nil || h.score > best.score ||
				h.score == 0 && best.score == 0 && len(names) > len(best.names) {
				best = h
			}
		}
	}
	return best
}

// rate finds out what a line would be as the header.
func (f *file) rate(h *header) {
	for i, name := range h.names {
		h.names[i] = unpadded(name)
	}
	fields := f.newFieldSet(h.names, preset{})
	for r, plain := range map[role]string{timeRole: "time", inputRole: "input", outputRole: "output"} {
		if fields.has(r) {
			h.needed = append(h.needed, fields.at[r])
		} else if at := fields.named(plain); at >= 0 {
			h.needed = append(h.needed, at)
		}
	}
	h.score = len(h.needed)
	if fields.namesPrompt() {
		h.score++
	}
	h.format, _ = recognise(f.newObject(h.record(nil)), true) // The generic reader refuses what has two formats' marks.
	if h.format != nil {
		h.score = maxFields
	}
}

// record returns a row as a JSON object of strings, in which an empty cell is null.
func (h *header) record(cells []string) rawjson.Value {
	record := []byte("{")
	for i, name := range h.names {
		if i > 0 {
			record = append(record, ',')
		}
		record = append(rawjson.AppendQuoted(record, name), ':')
		if i < len(cells) && unpadded(cells[i]) != "" {
			record = rawjson.AppendQuoted(record, strings.TrimPrefix(cells[i], "'"))
		} else {
			record = append(record, "null"...)
		}
	}
	return append(record, '}')
}

// readTable reads a table of any format.
func (f *file) readTable(t *text) error {
	h := f.findHeader(t)
	if h.names == nil || h.score == 0 && bytes.IndexByte(t.head(), 0) >= 0 {
		return errNoFormat
	}
	// Semicolons are how spreadsheets save where the comma is the decimal mark.
	if h.delimiter == ';' {
		f.numbers.usual = ','
	}
	if line := h.rowAbove(t.head()[:h.offset]); line > 0 {
		return f.check(line, fatalf("this looks like a row, but it is above the header, which is on line %d; "+
			"move the header to the top", h.line))
	}
	if _, err := t.Discard(h.offset); err != nil {
		return err
	}
	limit := &rowLimit{text: t, delimiter: byte(h.delimiter)}
	rows := newTableReader(limit, h.delimiter)
	table := &table{file: f, header: h}
	for line := h.line; ; limit.bytes = 0 {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return finishReading(table.reader)
		}
		syntax, isSyntax := errors.AsType[*csv.ParseError](err)
		switch {
		case isSyntax && syntax.Line > syntax.StartLine: // It has swallowed other rows.
			line = h.line + syntax.StartLine
			err = fatal{syntax.Err}
		case isSyntax:
			line = h.line + syntax.StartLine
			err = syntax.Err
		case err != nil:
			line++
			err = fatal{err}
		default:
			start, _ := rows.FieldPos(0)
			line = h.line + start
			err = table.addRow(cells, line)
		}
		if err := f.check(line, err); err != nil {
			return err
		}
	}
}

// rowAbove returns the first line of the title that has a number in each needed column, or 0.
func (h *header) rowAbove(title []byte) (line int) {
	for text := range bytes.Lines(title) {
		cells, _ := newTableReader(bytes.NewReader(text), h.delimiter).Read() // A title may be anything.
		lacksDigit := func(at int) bool { return at >= len(cells) || !strings.ContainsAny(cells[at], "0123456789") }
		line++
		if line < h.line && !isBlank(text) && len(h.needed) > 1 && !slices.ContainsFunc(h.needed, lacksDigit) {
			return line
		}
	}
	return 0
}

// table passes the rows under a header to their reader.
type table struct {
	file *file
	header
	// reader is nil until the first row.
	reader recordReader
}

func (t *table) addRow(cells []string, line int) error {
	filled := len(cells)
	for filled > 0 && strings.Trim(unpadded(cells[filled-1]), "\x1a") == "" {
		filled--
	}
	shared := min(filled, len(t.names))
	isName := func(cell, name string) bool { return unpadded(cell) == name }
	switch {
	case filled == 0 || filled == 1 && len(t.names) > 1 && isBlank([]byte(unpadded(cells[0]))):
		return nil
	case shared >= min(2, len(t.names)) && slices.EqualFunc(cells[:shared], t.names[:shared], isName):
		return nil // Files that were joined repeat their header.
	case filled > len(t.names) || len(t.needed) > 0 && len(cells) <= slices.Max(t.needed):
		return fmt.Errorf("the row has %d cells, but the header has %d", len(cells), len(t.names))
	}
	if t.reader == nil {
		t.file.isTable = true
		reader, err := t.file.newReader(t.format, t.file.newObject(t.record(cells)))
		if err != nil {
			return t.file.check(t.line, fatal{err})
		}
		t.reader = reader
	}
	if g, isGeneric := t.reader.(*generic); isGeneric {
		return g.readRow(cells)
	}
	record := t.file.newObject(t.record(cells))
	record.line = func(rawjson.Value) int { return line }
	return t.reader.read(record)
}
