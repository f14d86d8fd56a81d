package traces

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/reprise/reprise/internal/parquetfile"
)

// maxReadGroupRows bounds what a footer can make the reader allocate. It leaves
// room for files that other tools rewrote with their own group size.
const maxReadGroupRows = 1 << 21

// maxReadListItems bounds one row's list, and maxReadGroupItems a column of a row group. Parquet stores any number of
// equal items in a few bytes, so a file's size bounds neither.
const (
	maxReadListItems  = 1 << 24
	maxReadGroupItems = 1 << 29
)

var errListTooLong = fmt.Errorf("a row's list is over the limit of %d items", maxReadListItems)

var parquetMagic = []byte("PAR1")

// storedColumn is a known column as one file has it.
type storedColumn struct {
	*column
	index int
	// scale turns the file's integers into ours; other tools store microseconds.
	scale int64
	// defined is the definition level of a value that is not null.
	defined byte
}

// parquetGroup is one row group of a file.
type parquetGroup struct {
	path    string
	group   parquet.RowGroup
	columns []storedColumn
	times   extent
}

// addParquet takes the row groups of f, and what its footer says of them.
func (t *Trace) addParquet(f *os.File) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", f.Name(), err)
		}
	}()
	defer recoverCorruption(&err)

	size, err := checkParquetFrame(f)
	if err != nil {
		return err
	}
	file, err := parquetfile.Open(f, size)
	if err != nil {
		return fmt.Errorf("the Parquet file is damaged: %w", err)
	}
	if err := checkOwn(file); err != nil {
		return err
	}
	stored, err := storedColumns(file.Schema())
	if err != nil {
		return err
	}
	for _, group := range file.RowGroups() {
		if n := group.NumRows(); n < 0 || n > maxReadGroupRows {
			return fmt.Errorf("a row group has %d rows and the limit is %d; write the file with smaller row groups",
				n, maxReadGroupRows)
		}
		g := &parquetGroup{path: f.Name(), group: group, columns: stored}
		if err := g.measure(); err != nil {
			return err
		}
		t.groups = append(t.groups, g)
	}
	if text, ok := file.Lookup(damagedKey); ok {
		damaged, _ := strconv.ParseInt(text, 10, 64) // a bad count loses only a warning
		t.damagedBytes += damaged
	}
	notes, _ := file.Lookup(notesKey)
	for note := range strings.Lines(notes) {
		t.Note(strings.TrimSuffix(note, "\n"))
	}
	return nil
}

// recoverCorruption, when deferred, turns a panic into an error. The Parquet library panics on some
// damaged files.
func recoverCorruption(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the file is damaged: %v", cause)
	}
}

// checkParquetFrame checks that a file starts and ends as Parquet does, and returns its size.
func checkParquetFrame(f *os.File) (size int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	hasMagic := func(at int64) bool {
		found := make([]byte, len(parquetMagic))
		_, err := f.ReadAt(found, at)
		return err == nil && bytes.Equal(found, parquetMagic)
	}
	size = info.Size()
	switch {
	case size == 0:
		return 0, errors.New("the file is empty; give a trace written by `reprise capture` or `reprise replay`")
	case !hasMagic(0):
		return 0, errors.New("not a Parquet file; give a trace written by `reprise capture` or `reprise replay`")
	case size < 12 || !hasMagic(size-4):
		return 0, errors.New("the Parquet file is cut short (it has no footer); copy it again")
	}
	return size, nil
}

// checkOwn fails unless a file is a trace that this version reads. A tool that rewrites a trace drops the version in
// its footer, so the columns then decide.
func checkOwn(file *parquet.File) error {
	if version, ok := file.Lookup(versionKey); ok {
		return checkVersion(version)
	}
	found := map[string]bool{}
	var others []string
	for _, field := range file.Schema().Fields() {
		found[field.Name()] = true
		if columnNamed(field.Name()) == nil {
			others = append(others, strings.ToLower(field.Name()))
		}
	}
	for _, name := range []string{"id", "outcome"} {
		if !found[name] {
			return fmt.Errorf("%w: it has no column %q", parquetfile.ErrForeign, name)
		}
	}
	// Any log may have an id and an outcome. Its other columns could then hold its times or its counts.
	isPlaced := found["seq"] || found[sentAtColumn] || found[sentOffsetColumn]
	hasOtherCounts := slices.ContainsFunc(others, func(name string) bool { return strings.Contains(name, "token") })
	if len(others) > 0 && !isPlaced || hasOtherCounts && !found["input_tokens"] {
		return fmt.Errorf("%w: it has other columns in place of a trace's times or counts", parquetfile.ErrForeign)
	}
	return nil
}

func checkVersion(text string) error {
	if version, err := strconv.Atoi(text); err != nil || version > formatVersion {
		return fmt.Errorf("trace format %q is newer than this reprise reads (format %d); upgrade reprise",
			text, formatVersion)
	}
	return nil
}

func storedColumns(schema *parquet.Schema) ([]storedColumn, error) {
	var stored []storedColumn
	for _, path := range schema.Columns() {
		c := columnNamed(path[0])
		if c == nil {
			continue
		}
		leaf, _ := schema.Lookup(path...)
		leafType := leaf.Node.Type()
		if kindOf(leafType) != c.kind || c.list != (leaf.MaxRepetitionLevel == 1) {
			return nil, fmt.Errorf("column %s has type %s, which is not the type of that column in a trace",
				c.name, leafType)
		}
		stored = append(stored, storedColumn{
			column:  c,
			index:   leaf.ColumnIndex,
			scale:   nanosecondsPerUnit(leafType),
			defined: byte(leaf.MaxDefinitionLevel),
		})
	}
	return stored, nil
}

func kindOf(t parquet.Type) valueKind {
	switch t.Kind() {
	case parquet.Boolean:
		return booleanKind
	case parquet.Int32, parquet.Int64:
		return integerKind
	case parquet.ByteArray:
		return stringKind
	default:
		return 0
	}
}

func nanosecondsPerUnit(t parquet.Type) int64 {
	if logical := t.LogicalType(); logical != nil {
		if timestamp, ok := logical.Value.(*format.TimestampType); ok {
			return timestamp.Unit.Value.Duration().Nanoseconds()
		}
	}
	return 1
}

func (g *parquetGroup) extent() extent { return g.times }

// measure finds the group's extent. It reads the send times themselves, as a file need not have statistics.
func (g *parquetGroup) measure() error {
	for _, c := range g.columns {
		if c.name != sentAtColumn && c.name != sentOffsetColumn {
			continue
		}
		err := g.scan(c, func(page *columnPage) bool {
			if sent := page.integers(); len(sent) > 0 {
				g.times.add(extent{rows: int64(len(sent)), first: slices.Min(sent), last: slices.Max(sent)})
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	// Rows without a time count as 0.
	g.times.add(extent{rows: g.group.NumRows() - g.times.rows})
	g.times.rows = g.group.NumRows()
	return nil
}

func (g *parquetGroup) loadedBytes(wanted func(*column) bool) int64 {
	// Most columns that are no lists are null, or the same in every row.
	const bytesPerRow, bytesPerItem = 512, 8
	rows := g.group.NumRows()
	size := rows * bytesPerRow
	for _, c := range g.columns {
		if c.list && c.name != chunksColumn && wanted(c.column) {
			size += bytesPerItem * min(max(0, g.group.ColumnChunks()[c.index].NumValues()), maxReadGroupItems)
		}
	}
	return size
}

func (g *parquetGroup) loadText(wanted map[int]*record) error {
	last := -1
	for position := range wanted {
		last = max(last, position)
	}
	for _, c := range g.columns {
		if !c.text {
			continue
		}
		err := g.scan(c, func(page *columnPage) bool {
			for i := range page.rows() {
				r := wanted[page.firstRow+i]
				if r != nil && page.starts[i] < page.starts[i+1] {
					c.add(r, parquet.ByteArrayValue(page.bytesAt(int(page.starts[i]))))
				}
			}
			return page.nextRow <= last
		})
		if err != nil {
			return fmt.Errorf("%s: %w", g.path, err)
		}
	}
	return nil
}
