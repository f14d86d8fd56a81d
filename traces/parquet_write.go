package traces

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"
)

const (
	versionKey = "reprise.format_version"
	damagedKey = "reprise.damaged_journal_bytes"
	notesKey   = "reprise.notes"

	maxGroupRows  = 16384
	maxGroupBytes = 512 << 20

	// pageBytes is the size of a page. A page is compressed alone, so it must hold many turns of a
	// session for each to be stored as a reference to the one before. With the last batch it stays
	// under 16 MiB, past which its buffers would double.
	pageBytes = 14 << 20
	// pageValues ends a page of small values sooner, to save memory.
	pageValues = 1 << 18

	// batchRows and batchBytes bound the rows whose columns are written at a time.
	batchRows  = 256
	batchBytes = 1 << 20
)

// parquetWriter writes records in the order given.
type parquetWriter struct {
	// file has no row type, as its columns are written directly.
	file       *parquet.GenericWriter[any]
	batch      []record
	batchBytes int64
	values     []parquet.Value
	// inPage counts the values in each column's open page.
	inPage   []int
	pageSize int
	// groupStart is the size that the file had when the open row group began.
	groupStart int64
}

func newParquetWriter(w io.Writer, pageSize int) *parquetWriter {
	options := []parquet.WriterOption{
		parquetSchema(),
		parquet.Compression(&zstd.Codec{Level: zstd.SpeedDefault}),
		parquet.PageBufferSize(pageSize),
		parquet.DataPageStatistics(false),
		parquet.KeyValueMetadata(versionKey, strconv.Itoa(formatVersion)),
	}
	for _, c := range columns {
		if c.text { // or whole bodies are stored again, uncompressed, as minimum and maximum
			options = append(options, parquet.SkipPageBounds(c.name))
		}
	}
	return &parquetWriter{
		file:     parquet.NewGenericWriter[any](w, options...),
		inPage:   make([]int, len(columns)),
		pageSize: pageSize,
	}
}

// write adds a copy of r to the batch. The slices in r must not change until the batch is written.
func (w *parquetWriter) write(r *record) error {
	w.batch = append(w.batch, *r)
	w.batchBytes += r.size()
	if len(w.batch) < batchRows && w.batchBytes < batchBytes {
		return nil
	}
	return w.writeBatch()
}

func (w *parquetWriter) writeBatch() error {
	for i, out := range w.file.ColumnWriters() {
		values := w.values[:0]
		null := parquet.NullValue().Level(0, 0, i)
		for row := range w.batch {
			start := len(values)
			values = columns[i].get(values, &w.batch[row])
			if len(values) == start {
				values = append(values, null)
				continue
			}
			for n, v := range values[start:] {
				repetition := min(n, 1) // 0 starts a row, and 1 continues its list
				values[start+n] = v.Level(repetition, 1, i)
			}
		}
		if _, err := out.WriteRowValues(values); err != nil {
			return err
		}
		w.values = values
		w.inPage[i] += len(values)
		if w.inPage[i] >= pageValues {
			if err := out.Flush(); err != nil {
				return err
			}
			w.inPage[i] = 0
		}
	}
	clear(w.batch)
	w.batch = w.batch[:0]
	w.batchBytes = 0
	return nil
}

func (w *parquetWriter) endGroup() error {
	if err := w.writeBatch(); err != nil {
		return err
	}
	clear(w.inPage)
	err := w.file.Flush()
	w.groupStart = w.file.Size()
	return err
}

// endGroupIfLarge ends the row group if it takes much memory. A group's pages are held until it ends, and those of
// images hardly compress.
func (w *parquetWriter) endGroupIfLarge() error {
	const pagesPerGroup = 3
	if len(w.batch) > 0 || w.file.Size()-w.groupStart < int64(pagesPerGroup*w.pageSize) {
		return nil
	}
	return w.endGroup()
}

// size is about what the record takes in memory.
func (r *record) size() int64 {
	return int64(recordBytes + len(r.Request.Body) + len(r.Reply.Message) +
		8*(len(r.Request.Prefix.Hashes)+len(r.Time.Chunks)))
}

func (w *parquetWriter) close() error { return w.file.Close() }

func parquetSchema() *parquet.Schema {
	group := parquet.Group{}
	for _, c := range columns {
		if c.list {
			group[c.name] = parquet.List(c.leaf)
		} else {
			group[c.name] = parquet.Optional(c.leaf)
		}
	}
	return parquet.NewSchema("request", declaredOrder{group})
}

// declaredOrder keeps the order of columns, which a Group would sort by name.
type declaredOrder struct{ parquet.Group }

func (g declaredOrder) Fields() []parquet.Field {
	fields := g.Group.Fields()
	position := func(f parquet.Field) int {
		return slices.IndexFunc(columns, func(c column) bool { return c.name == f.Name() })
	}
	slices.SortFunc(fields, func(a, b parquet.Field) int { return cmp.Compare(position(a), position(b)) })
	return fields
}

// sessionKey returns a key that sorts the turns of a conversation next to one another, where they
// compress well. It is far cheaper than inferring sessions.
func sessionKey(r *record) string {
	o := &r.Order
	key := []byte(cmp.Or(o.Session, o.SessionHint) + "\x00" + cmp.Or(o.Agent, o.AgentHint) + "\x00")
	// The first message, its answer and the next tell apart conversations that open alike.
	for _, hash := range o.MessageHashes[:min(3, len(o.MessageHashes))] {
		key = binary.BigEndian.AppendUint64(key, hash)
	}
	if len(o.MessageHashes) == 0 && r.Request.Prefix.Unit == Bytes { // a plain prompt
		for n := 1; n <= len(r.Request.Prefix.Hashes); n *= 2 {
			key = binary.BigEndian.AppendUint64(key, r.Request.Prefix.Hashes[n-1])
		}
	}
	return string(key)
}

// storageOrder returns the positions of a group's rows by session, then time.
func storageOrder(sessionKeys []string, sent func(i int) int64) []int {
	order := make([]int, len(sessionKeys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(sessionKeys[a], sessionKeys[b]), cmp.Compare(sent(a), sent(b)), cmp.Compare(a, b))
	})
	return order
}
