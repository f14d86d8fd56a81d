package traces

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/reprise/reprise/internal/scratch"
)

// spoolMemoryBytes is the most that a builder's rows take in memory before it moves them to a temporary file.
const spoolMemoryBytes = 32 << 20

// Builder makes a [Trace] of rows that come in any order. It holds about 24
// bytes a row in memory, and the rest in a temporary file that only its owner can
// read. The zero value is ready to use.
type Builder struct {
	encoder encoder
	// entries locates each encoded row, and size is their total.
	entries []journalEntry
	size    int64
	// hasText is set once a row has had a body or a reply.
	hasText bool

	// memory holds the encoded rows while spool is nil. After that they go to spool, through out.
	memory bytes.Buffer
	spool  *scratch.File
	out    *bufio.Writer
}

// Add copies a row into the builder, so the caller may reuse it. Rows with equal times stay in the
// order in which they were added.
func (b *Builder) Add(row *Row) error {
	if err := row.check(); err != nil {
		return err
	}
	f := b.encoder.encode(&record{Row: *row, seq: int64(len(b.entries) + 1)})
	if f.size() > maxFrameBytes {
		return ErrRowTooLarge
	}
	if b.spool == nil && b.size+f.size() > spoolMemoryBytes {
		if err := b.spill(); err != nil {
			return err
		}
	}
	var out io.Writer = &b.memory
	if b.spool != nil {
		out = b.out
	}
	entry := journalEntry{offset: b.size, size: f.size() - frameHeaderSize, sent: row.Time.Sent}
	for i, piece := range f {
		if i == 0 {
			piece = piece[frameHeaderSize:]
		}
		if _, err := out.Write(piece); err != nil {
			return err
		}
	}
	b.hasText = b.hasText || len(row.Request.Body)+len(row.Reply.Message) > 0
	b.entries = append(b.entries, entry)
	b.size += entry.size
	return nil
}

// spill moves the rows from memory to a temporary file.
func (b *Builder) spill() error {
	file, err := scratch.Create()
	if err != nil {
		return err
	}
	b.spool = file
	b.out = bufio.NewWriterSize(file, 1<<20)
	_, err = b.memory.WriteTo(b.out)
	b.memory = bytes.Buffer{}
	return err
}

// Discard frees a builder that will not be finished.
func (b *Builder) Discard() (err error) {
	if b.spool != nil {
		err = b.spool.Close()
	}
	*b = Builder{}
	return err
}

// Finish returns the trace, and leaves the builder empty. complete, unless nil,
// is applied to each row as it is read, for what was not known when it was added.
// It must not change the row's time or text.
func (b *Builder) Finish(complete func(*Row)) (*Trace, error) {
	t := &Trace{}
	j := journal{
		name:     "the temporary copy of the rows",
		file:     bytes.NewReader(b.memory.Bytes()),
		size:     b.size,
		textless: !b.hasText,
	}
	if b.spool != nil {
		if err := b.out.Flush(); err != nil {
			return nil, errors.Join(err, b.Discard())
		}
		j.file = b.spool
		t.files = []io.Closer{b.spool}
	}
	for i := range columns {
		j.columns = append(j.columns, journalColumn{&columns[i], columns[i].kind})
	}
	slices.SortFunc(b.entries, func(x, y journalEntry) int {
		return cmp.Or(cmp.Compare(x.sent, y.sent), cmp.Compare(x.offset, y.offset))
	})

	completeAll := oneAtATime(complete)
	// Small groups keep a merge of many traces small.
	const groupRows, groupBytes = 1024, 16 << 20
	for rest := b.entries; len(rest) > 0; {
		n := 0
		for size := int64(0); n < min(len(rest), groupRows) && size < groupBytes; n++ {
			size += rest[n].size
		}
		group := newJournalGroup(j, rest[:n])
		group.complete = completeAll
		t.groups = append(t.groups, group)
		rest = rest[n:]
	}
	*b = Builder{}
	return t, nil
}

// oneAtATime returns a function that applies complete to some records, and that several goroutines may call at once.
// It returns nil if complete is nil.
func oneAtATime(complete func(*Row)) func([]record) {
	if complete == nil {
		return nil
	}
	var turn sync.Mutex
	return func(records []record) {
		turn.Lock()
		defer turn.Unlock()
		for i := range records {
			complete(&records[i].Row)
		}
	}
}
