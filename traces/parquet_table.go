package traces

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go"
)

// columnTable is a row group of a Parquet file in memory. It stays in columns, which take a fraction of the room of
// rows. Its chunk times stay in the file until they are asked for.
type columnTable struct {
	group *parquetGroup
	// common has the values that all rows share, and varying the other columns.
	common  record
	varying []*loadedColumn
	// chunks is nil unless the file has chunk times, and they are wanted.
	chunks *storedColumn
}

// loadedColumn is the values of one column that are not null.
type loadedColumn struct {
	*column
	// Only one of these is used, by the column's kind. Booleans are 0 and 1.
	integers []int64
	strings  []string
	// starts has the index of each row's first value, and then the number of values. It is nil if each row has one.
	starts []int32
}

func (g *parquetGroup) load(wanted func(*column) bool) (table, error) {
	t := &columnTable{group: g}
	// The columns take turns with one buffer, since few of them need to keep it.
	starts := make([]int32, g.group.NumRows()+1)
	for _, c := range g.columns {
		if !wanted(c.column) {
			continue
		}
		if c.name == chunksColumn {
			t.chunks = &c
			continue
		}
		loaded, err := g.loadColumn(c, starts)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", g.path, err)
		}
		switch {
		case loaded.values() == 0:
		case loaded.isConstant():
			loaded.fill(0, &t.common)
		default:
			t.varying = append(t.varying, loaded)
		}
	}
	return t, nil
}

// loadColumn reads a column. starts is a buffer with room for one more than the group's rows.
func (g *parquetGroup) loadColumn(c storedColumn, starts []int32) (*loadedColumn, error) {
	// The footer's count saves growing the column, but is not trusted with more than this.
	const mostReserved = 1 << 26
	expected := int(min(g.group.ColumnChunks()[c.index].NumValues(), mostReserved))
	loaded := &loadedColumn{column: c.column}
	err := g.scan(c, func(page *columnPage) bool {
		before := int32(loaded.values())
		for i, end := range page.starts[1:] {
			starts[page.firstRow+i+1] = before + end
		}
		if page.values() > 0 {
			loaded.appendPage(page, expected)
		}
		return true
	})
	if loaded.values() > 0 && !isCounting(starts) {
		loaded.starts = slices.Clone(starts)
	}
	return loaded, err
}

// isCounting reports whether the numbers are 0, 1, 2 and so on.
func isCounting(numbers []int32) bool {
	for i, n := range numbers {
		if int(n) != i {
			return false
		}
	}
	return true
}

// appendPage adds the values of a page, and makes room for as many as the whole column is expected to have.
func (c *loadedColumn) appendPage(page *columnPage, expected int) {
	room := max(0, expected-c.values())
	if c.kind != stringKind {
		c.integers = append(slices.Grow(c.integers, room), page.integers()...)
		return
	}
	c.strings = slices.Grow(c.strings, room)
	dictionary := page.stored.Dictionary()
	data := page.stored.Data()
	if dictionary == nil {
		// The strings are parts of one, which spares the garbage collector millions of objects.
		stored, offsets := data.ByteArray()
		text := string(stored[:offsets[page.values()]])
		for i := range page.values() {
			c.strings = append(c.strings, text[offsets[i]:offsets[i+1]])
		}
		return
	}
	// The rows that have the same word share one copy of it.
	words := make([]string, dictionary.Len())
	for i, index := range data.Int32()[:page.values()] {
		if words[index] == "" {
			words[index] = string(page.bytesAt(i))
		}
		c.strings = append(c.strings, words[index])
	}
}

func (c *loadedColumn) values() int { return len(c.integers) + len(c.strings) }

// isConstant reports whether every row has the same single value.
func (c *loadedColumn) isConstant() bool {
	return !c.list && c.starts == nil && allEqual(c.integers) && allEqual(c.strings)
}

func allEqual[T comparable](values []T) bool {
	return !slices.ContainsFunc(values, func(value T) bool { return value != values[0] })
}

// fill gives a record the column's values for one row.
func (c *loadedColumn) fill(position int, r *record) {
	from, to := position, position+1
	if c.starts != nil {
		from, to = int(c.starts[from]), int(c.starts[to])
	}
	switch {
	case from == to:
	case c.kind == stringKind:
		c.setStrings(r, c.strings[from:to])
	case c.kind == booleanKind:
		c.add(r, parquet.BooleanValue(c.integers[from] != 0))
	case c.list:
		c.setIntegers(r, c.integers[from:to])
	default:
		c.add(r, parquet.Int64Value(c.integers[from]))
	}
}

func (t *columnTable) fill(position int, r *record, wanted func(*column) bool) {
	*r = t.common
	for _, c := range t.varying {
		if wanted(c.column) {
			c.fill(position, r)
		}
	}
}

func (t *columnTable) takeChunks(visit func(position int, chunks []time.Duration)) error {
	if t.chunks == nil {
		for position := range int(t.group.group.NumRows()) {
			visit(position, nil)
		}
		return nil
	}
	// A row may go on over several pages, so it is visited only once the next has begun.
	var chunks []time.Duration
	position := 0
	err := t.group.scan(*t.chunks, func(page *columnPage) bool {
		integers := page.integers()
		times := unsafe.Slice((*time.Duration)(unsafe.SliceData(integers)), len(integers))
		for i := range page.rows() {
			if page.firstRow+i > position {
				visit(position, chunks)
				position++
				chunks = chunks[:0]
			}
			chunks = append(chunks, times[page.starts[i]:page.starts[i+1]]...)
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("%s: %w", t.group.path, err)
	}
	if t.group.group.NumRows() > 0 {
		visit(position, chunks)
	}
	return nil
}
