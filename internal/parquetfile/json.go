package parquetfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/reprise/reprise/internal/rawjson"
)

// ErrRowTooLarge means that a row is past the [Limits].
var ErrRowTooLarge = errors.New("this row is too large")

// Limits bounds a row. Parquet stores any number of equal items in a few bytes, so a file's size does not.
type Limits struct {
	// RowBytes is the size of a row as JSON, and RowItems the values that it has in one column.
	RowBytes, RowItems int
}

// JSONRows reads the rows of any Parquet file as JSON objects. It holds a page of each column at a time.
type JSONRows struct {
	limits Limits
	root   *node
	// groups has the row groups that are still to come, and rowsLeft counts the rows of the current one.
	groups   []parquet.RowGroup
	rowsLeft int64
	columns  []*column
	// out is the row so far, and err the first fault in it.
	out []byte
	err error
}

// node is a field of the schema.
type node struct {
	name     string
	kind     parquet.Type
	children []*node
	// unit is empty unless the field is a length of time.
	unit string

	repeated, isList, isMap bool
	// defined is the definition level at which the field is there, and repeats the repetition level of its list.
	defined, repeats int
	// Its values are in the columns from first to before end.
	first, end int
}

// NewJSONRows starts on a file. The caller must close the rows.
func NewJSONRows(r io.ReaderAt, size int64, limits Limits) (rows *JSONRows, err error) {
	defer recoverDamage(&err)
	file, err := Open(r, size)
	if err != nil {
		return nil, err
	}
	root := &node{}
	root.addChildren(file.Schema(), 0)
	units := durationUnits(file)
	for _, column := range root.children {
		column.unit = units[column.name]
	}
	return &JSONRows{limits: limits, root: root, groups: file.RowGroups()}, nil
}

// recoverDamage, when deferred, turns a panic into an error. The Parquet library panics on some damaged files.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the file is damaged: %v", cause)
	}
}

// addChildren gives a node the fields of a group, and the columns that they have.
func (n *node) addChildren(group parquet.Node, depth int) {
	if depth > rawjson.MaxDepth {
		panic("its schema is nested too deep")
	}
	n.end = n.first
	for _, field := range group.Fields() {
		child := &node{
			name: field.Name(), kind: field.Type(), repeated: field.Repeated(),
			defined: n.defined, repeats: n.repeats, first: n.end, end: n.end + 1,
		}
		if !field.Required() {
			child.defined++
		}
		if field.Repeated() {
			child.repeats++
		}
		if !field.Leaf() {
			child.addChildren(field, depth+1)
			child.findWrapper()
		}
		if child.end > child.first {
			n.children = append(n.children, child)
			n.end = child.end
		}
	}
}

// findWrapper notes whether a group only wraps the elements of a list, or the entries of a map.
func (n *node) findWrapper() {
	logical := n.kind.LogicalType()
	if logical == nil || len(n.children) != 1 || !n.children[0].repeated {
		return
	}
	_, n.isList = logical.Value.(*format.ListType)
	_, isMap := logical.Value.(*format.MapType)
	n.isMap = isMap && len(n.children[0].children) == 2 && n.children[0].children[0].children == nil
}

// Next returns the next row, which is valid until the next call. After the last it returns io.EOF.
func (r *JSONRows) Next() (row []byte, err error) {
	defer recoverDamage(&err)
	for r.rowsLeft <= 0 {
		if err := r.Close(); err != nil {
			return nil, err
		}
		if len(r.groups) == 0 {
			return nil, io.EOF
		}
		for _, chunk := range r.groups[0].ColumnChunks() {
			r.columns = append(r.columns, &column{values: parquet.NewColumnChunkValueReader(chunk)})
		}
		r.rowsLeft = r.groups[0].NumRows()
		r.groups = r.groups[1:]
	}
	r.rowsLeft--
	r.out = r.out[:0]
	r.writeObject(r.root)
	return r.out, r.err
}

// Close frees the pages that are held.
func (r *JSONRows) Close() (err error) {
	for _, c := range r.columns {
		err = errors.Join(err, c.values.Close())
	}
	r.columns = nil
	return err
}

// column is the values of a column that have not been written yet.
type column struct {
	values parquet.ColumnChunkValueReader
	batch  [128]parquet.Value
	// waiting is the rest of the batch.
	waiting []parquet.Value
}

// peek returns a column's next value. ok is false at its end, and after any fault.
func (r *JSONRows) peek(index int) (value parquet.Value, ok bool) {
	c := r.columns[index]
	if len(c.waiting) == 0 && r.err == nil {
		n, err := c.values.ReadValues(c.batch[:])
		c.waiting = c.batch[:n]
		if err != nil && !errors.Is(err, io.EOF) {
			r.err = fmt.Errorf("the file is damaged: %w", err)
		}
	}
	if len(c.waiting) == 0 || r.err != nil {
		return parquet.Value{}, false
	}
	return c.waiting[0], true
}

// take returns a column's next value, and moves past it.
func (r *JSONRows) take(index int) parquet.Value {
	value, ok := r.peek(index)
	if ok {
		r.columns[index].waiting = r.columns[index].waiting[1:]
	} else if r.err == nil {
		r.err = errors.New("the file is damaged: a column has fewer values than rows")
	}
	return value
}

// skipIfAbsent reports whether a field is null or an empty list, and then moves past it.
func (r *JSONRows) skipIfAbsent(n *node) bool {
	if value, ok := r.peek(n.first); ok && value.DefinitionLevel() >= n.defined {
		return false
	}
	for index := n.first; index < n.end; index++ {
		r.take(index)
	}
	return true
}

// writeObject writes a group. Below the top, it leaves out null fields: a table gives every message of a chat all the
// keys that any has, and engines refuse some of them as nulls.
func (r *JSONRows) writeObject(n *node) {
	r.out = append(r.out, '{')
	start := len(r.out)
	for _, child := range n.children {
		if n != r.root && !child.repeated && r.skipIfAbsent(child) {
			continue
		}
		if len(r.out) > start {
			r.out = append(r.out, ',')
		}
		r.out = append(rawjson.AppendQuoted(r.out, child.name), ':')
		r.writeField(child)
	}
	r.out = append(r.out, '}')
}

func (r *JSONRows) writeField(n *node) {
	switch {
	case n.repeated:
		r.writeRepeated(n, "[]", r.writeValue)
	case r.skipIfAbsent(n):
		r.out = append(r.out, "null"...)
	default:
		r.writeValue(n)
	}
}

// writeValue writes one value of a field that is there.
func (r *JSONRows) writeValue(n *node) {
	switch {
	case n.isList:
		r.writeRepeated(n.children[0], "[]", r.writeElement)
	case n.isMap:
		r.writeRepeated(n.children[0], "{}", r.writeEntry)
	case n.children != nil:
		r.writeObject(n)
	case n.unit != "":
		r.out = fmt.Appendf(r.out, `"%d%s"`, r.take(n.first).Int64(), n.unit)
	default:
		r.out = appendValue(r.out, n.kind, r.take(n.first))
	}
	if len(r.out) > r.limits.RowBytes && r.err == nil {
		r.err = ErrRowTooLarge
	}
}

// writeElement writes an element of a list. Older writers repeat the element itself, and newer ones a group around it.
func (r *JSONRows) writeElement(n *node) {
	if len(n.children) == 1 && n.name != "array" {
		r.writeField(n.children[0])
	} else {
		r.writeValue(n)
	}
}

func (r *JSONRows) writeEntry(n *node) {
	key := rawjson.Value(appendValue(nil, n.children[0].kind, r.take(n.first)))
	if !key.IsString() {
		key = rawjson.Quote(string(key))
	}
	r.out = append(append(r.out, key...), ':')
	r.writeField(n.children[1])
}

// writeRepeated writes each value of a repeated field, between two brackets.
func (r *JSONRows) writeRepeated(n *node, brackets string, write func(*node)) {
	r.out = append(r.out, brackets[0])
	hasMore := !r.skipIfAbsent(n)
	for items := 1; hasMore; items++ {
		if items > 1 {
			r.out = append(r.out, ',')
		}
		if items > r.limits.RowItems {
			r.err = ErrRowTooLarge
		}
		write(n)
		next, ok := r.peek(n.first)
		hasMore = ok && next.RepetitionLevel() >= n.repeats
	}
	r.out = append(r.out, brackets[1])
}
