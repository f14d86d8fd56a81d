package traces

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
)

// columnPage is the values of one page of a column that are not null, and the rows that they belong to. All of it is
// reused for the next page.
type columnPage struct {
	column storedColumn
	stored parquet.Page
	// firstRow is the position, in its group, of the page's first row. That row may have begun on an earlier page.
	firstRow int
	// starts has the index of each row's first value, and then the number of values.
	starts []int32

	// nextRow counts the rows that have begun so far, and itemsInRow the items of the last of them.
	nextRow, itemsInRow int
	// converted holds the integers of a page that stores them in another form.
	converted []int64
}

// sparePages saves allocating buffers for each column.
var sparePages = sync.Pool{New: func() any { return new(columnPage) }}

func (p *columnPage) release() {
	p.stored = nil
	sparePages.Put(p)
}

// scan visits the pages of a column in order, until visit returns false.
func (g *parquetGroup) scan(c storedColumn, visit func(*columnPage) bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("column %s: %w", c.name, err)
		}
	}()
	defer recoverCorruption(&err)

	chunk := g.group.ColumnChunks()[c.index]
	if err := checkItems(chunk.NumValues(), g.group.NumRows()); err != nil {
		return err
	}
	pages := chunk.Pages()
	defer func() { err = errors.Join(err, pages.Close()) }()
	page := sparePages.Get().(*columnPage)
	*page = columnPage{column: c, starts: page.starts, converted: page.converted}
	defer page.release()
	for {
		stored, err := pages.ReadPage()
		if err != nil {
			return g.explainEnd(err, page.nextRow)
		}
		if err := page.take(stored); err != nil {
			return err
		}
		if int64(page.nextRow) > g.group.NumRows() {
			return g.explainEnd(io.EOF, page.nextRow)
		}
		wantsMore := visit(page)
		parquet.Release(stored)
		if !wantsMore {
			return nil
		}
	}
}

// checkItems refuses a column of a row group that its footer shows to be past the limits.
func checkItems(items, rows int64) error {
	switch {
	case items > maxReadListItems*rows:
		return errListTooLong
	case items > maxReadGroupItems:
		return fmt.Errorf("a row group has %d items and the limit is %d; write the file with smaller row groups",
			items, maxReadGroupItems)
	default:
		return nil
	}
}

// explainEnd says what is wrong if a column ended with an error after so many rows. It returns nil if nothing is.
func (g *parquetGroup) explainEnd(err error, rows int) error {
	switch {
	case errors.Is(err, io.EOF) && int64(rows) == g.group.NumRows():
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the file is damaged: %d values for %d rows", rows, g.group.NumRows())
	case errors.Is(err, os.ErrClosed):
		return fmt.Errorf("the trace was closed: %w", os.ErrClosed)
	default:
		return fmt.Errorf("the file is damaged: %w", err)
	}
}

// take moves on to the next page, and finds its rows.
func (p *columnPage) take(stored parquet.Page) error {
	p.stored = stored
	p.firstRow = p.nextRow
	if len(stored.RepetitionLevels()) > 0 {
		return p.findLists()
	}
	items := int(stored.NumValues())
	definitions := stored.DefinitionLevels()
	p.starts = slices.Grow(p.starts[:0], items+1)[:items+1]
	var values int32
	for i := range items {
		p.starts[i] = values
		if definitions == nil || definitions[i] == p.column.defined {
			values++
		}
	}
	p.starts[items] = values
	p.nextRow += items
	return nil
}

// findLists finds the rows of a page of lists. A repetition level of 0 begins a row.
func (p *columnPage) findLists() error {
	repetitions := p.stored.RepetitionLevels()
	definitions := p.stored.DefinitionLevels()
	if repetitions[0] != 0 {
		p.firstRow--
	}
	if p.firstRow < 0 {
		return errors.New("the file is damaged: a list goes on that has not begun")
	}
	p.starts = append(p.starts[:0], 0)
	var values int32
	for len(repetitions) > 0 {
		items := 1 + bytes.IndexByte(repetitions[1:], 0)
		if items == 0 {
			items = len(repetitions)
		}
		if repetitions[0] == 0 {
			p.nextRow++
			p.itemsInRow = 0
		}
		p.itemsInRow += items
		if p.itemsInRow > maxReadListItems {
			return errListTooLong
		}
		values += int32(bytes.Count(definitions[:items], []byte{p.column.defined}))
		p.starts = append(p.starts, values)
		repetitions = repetitions[items:]
		definitions = definitions[items:]
	}
	return nil
}

// rows counts the rows that have a part on the page.
func (p *columnPage) rows() int { return len(p.starts) - 1 }

// values counts the page's values.
func (p *columnPage) values() int { return int(p.starts[p.rows()]) }

// integers returns the values of a column of integers, or those of one of booleans as 0 and 1.
func (p *columnPage) integers() []int64 {
	count := p.values()
	if count == 0 {
		return nil
	}
	data := p.stored.Data()
	dictionary := p.stored.Dictionary()
	kind := p.stored.Type().Kind()
	if dictionary == nil && kind == parquet.Int64 && p.column.scale == 1 {
		return data.Int64()[:count]
	}
	p.converted = slices.Grow(p.converted[:0], count)[:count]
	switch {
	case dictionary != nil:
		for i, index := range data.Int32()[:count] {
			p.converted[i] = integerOf(dictionary.Index(index)) * p.column.scale
		}
	case kind == parquet.Boolean:
		bits := data.Boolean()
		for i := range p.converted {
			p.converted[i] = int64(bits[i/8] >> (i % 8) & 1)
		}
	case kind == parquet.Int32:
		for i, value := range data.Int32()[:count] {
			p.converted[i] = int64(value)
		}
	default:
		for i, value := range data.Int64()[:count] {
			p.converted[i] = value * p.column.scale
		}
	}
	return p.converted
}

func integerOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// bytesAt returns one value of a column of strings, without a copy.
func (p *columnPage) bytesAt(i int) []byte {
	data := p.stored.Data()
	if dictionary := p.stored.Dictionary(); dictionary != nil {
		return dictionary.Index(data.Int32()[i]).ByteArray()
	}
	text, offsets := data.ByteArray()
	return text[offsets[i]:offsets[i+1]]
}
