package traces

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

var errBadRecord = errors.New("a record does not match the journal's columns")

// journal reads one journal as it lay when it was opened.
type journal struct {
	name    string
	file    io.ReaderAt
	size    int64
	columns []journalColumn
	// damaged counts the bytes that failed their checksum. A frame that is
	// merely unfinished is not damage: it was never acknowledged.
	damaged int64
	// textless is set when it is known that no record has text, which saves a second reading.
	textless bool

	// payload is that of the frame that was read last.
	payload []byte
}

// journalColumn is a column as a journal lists it. Its column is nil if a later version added it.
type journalColumn struct {
	*column
	kind valueKind
}

// journalEntry locates a record's payload.
type journalEntry struct {
	offset, size int64
	sent         int64
}

func (e journalEntry) end() int64 { return e.offset + e.size }

// scan passes the intact records to visit, a row group's worth at a time.
func (j *journal) scan(visit func(entries []journalEntry, sessionKeys []string) error) error {
	var group []journalEntry
	var keys []string
	var groupBytes int64
	offset, err := j.readSchema()
	if errors.Is(err, io.EOF) { // The writer died before it had written a row.
		return nil
	}
	if err != nil {
		return err
	}
	for {
		entry, err := j.nextFrame(offset)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		offset = entry.end()
		var r record
		if err := j.decode(&r, notText); err != nil {
			return err
		}
		entry.sent = r.Time.Sent
		keys = append(keys, sessionKey(&r))
		group = append(group, entry)
		groupBytes += entry.size
		if len(group) == maxGroupRows || groupBytes >= maxGroupBytes {
			if err := visit(group, keys); err != nil {
				return err
			}
			group = nil
			keys = nil
			groupBytes = 0
		}
	}
	if len(group) == 0 {
		return nil
	}
	return visit(group, keys)
}

// nextFrame loads the payload of the first frame at or after offset whose payload is intact.
func (j *journal) nextFrame(offset int64) (journalEntry, error) {
	for {
		header, entry, err := j.frameAt(offset)
		if err != nil {
			return journalEntry{}, err
		}
		intact, err := j.checkPayload(&header, entry)
		if intact || err != nil {
			return entry, err
		}
		j.damaged += entry.end() - offset
		offset = entry.end()
	}
}

// frameAt reads the header at offset, and locates its payload. The payload of a damaged header is taken to reach to
// the next marker. It returns [io.EOF] if the frame is unfinished.
func (j *journal) frameAt(offset int64) (frameHeader, journalEntry, error) {
	var header frameHeader
	entry := journalEntry{offset: offset + frameHeaderSize}
	if entry.offset > j.size {
		return header, entry, io.EOF
	}
	if _, err := j.file.ReadAt(header[:], offset); err != nil {
		return header, entry, err
	}
	if !header.isIntact() {
		next, err := j.findMarker(offset + 1)
		entry.offset = min(entry.offset, next)
		entry.size = next - entry.offset
		return header, entry, err
	}
	entry.size = header.payloadSize()
	if entry.end() > j.size {
		return header, entry, io.EOF
	}
	return header, entry, nil
}

// checkPayload loads a frame's payload, and reports whether it is as it was written.
func (j *journal) checkPayload(header *frameHeader, entry journalEntry) (intact bool, err error) {
	if !header.mayHave(entry.size) {
		return false, nil
	}
	if err := j.readPayload(entry); err != nil {
		return false, err
	}
	if header.isIntact() {
		return header.payloadSum() == crc32.Checksum(j.payload, castagnoli), nil
	}
	return header.vouchesFor(j.payload), nil
}

// largestFrame returns the size of the largest payload that [journal.scan] would load. It reads only the headers.
func (j *journal) largestFrame() (int64, error) {
	var largest int64
	for offset := int64(0); ; {
		header, entry, err := j.frameAt(offset)
		if errors.Is(err, io.EOF) {
			return largest, nil
		}
		if err != nil {
			return 0, err
		}
		if header.mayHave(entry.size) {
			largest = max(largest, entry.size)
		}
		offset = entry.end()
	}
}

// findMarker returns the position of the next frame marker, or the size of the journal if there is none.
func (j *journal) findMarker(offset int64) (int64, error) {
	window := make([]byte, 4096)
	for ; offset < j.size; offset += int64(len(window) - len(frameMarker)) {
		n, err := j.file.ReadAt(window, offset)
		if at := bytes.Index(window[:n], []byte(frameMarker)); at >= 0 {
			return min(offset+int64(at), j.size), nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	return j.size, nil
}

func (j *journal) readPayload(entry journalEntry) error {
	j.payload = slices.Grow(j.payload[:0], int(entry.size))[:entry.size]
	_, err := j.file.ReadAt(j.payload, entry.offset)
	return err
}

// readSchema reads the journal's list of columns, which it repairs if need be, and returns where the records start.
func (j *journal) readSchema() (offset int64, err error) {
	header, entry, err := j.frameAt(0)
	if err != nil {
		return 0, err
	}
	intact, err := j.checkPayload(&header, entry)
	if err != nil {
		return 0, err
	}
	if intact {
		return entry.end(), j.parseSchema(j.payload)
	}
	start := make([]byte, min(j.size, maxSchemaBytes))
	if _, err := j.file.ReadAt(start, 0); err != nil {
		return 0, err
	}
	schema := repairSchema(start)
	if schema == nil {
		return 0, errNoSchema
	}
	return frameHeaderSize + int64(len(schema)), j.parseSchema(schema)
}

func (j *journal) parseSchema(payload []byte) error {
	in := cursor{rest: payload}
	if err := checkVersion(string(in.bytes())); err != nil {
		return err
	}
	for len(in.rest) > 0 {
		c := journalColumn{column: columnNamed(string(in.bytes())), kind: valueKind(in.uvarint())}
		if c.column != nil && c.column.kind != c.kind {
			return errNoSchema
		}
		j.columns = append(j.columns, c)
	}
	if in.failed || j.columns == nil {
		return errNoSchema
	}
	return nil
}

// decode reads the wanted columns of the loaded payload into r.
func (j *journal) decode(r *record, wanted func(*column) bool) error {
	in := cursor{rest: j.payload}
	for len(in.rest) > 0 {
		index := in.uvarint()
		count := in.uvarint()
		if index >= uint64(len(j.columns)) || count > uint64(len(in.rest)) {
			return errBadRecord
		}
		c := j.columns[index]
		keep := c.column != nil && wanted(c.column)
		for range count {
			v := in.value(c.kind)
			if keep && !in.failed {
				c.add(r, v)
			}
		}
	}
	if in.failed {
		return errBadRecord
	}
	return nil
}

func (j *journal) read(entry journalEntry, r *record, wanted func(*column) bool) error {
	err := j.readPayload(entry)
	if err == nil {
		err = j.decode(r, wanted)
	}
	if err != nil {
		return fmt.Errorf("%s: byte %d: %w", j.name, entry.offset, err)
	}
	return nil
}

// cursor reads a payload. Once it has failed it is empty.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() {
	c.rest = nil
	c.failed = true
}

// skip passes over a varint of n bytes. The binary package reports a bad one by an n below 1.
func (c *cursor) skip(n int) {
	if n <= 0 {
		c.fail()
		return
	}
	c.rest = c.rest[n:]
}

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.rest)
	c.skip(n)
	return v
}

func (c *cursor) bytes() []byte {
	size := c.uvarint()
	if size > uint64(len(c.rest)) {
		c.fail()
		return nil
	}
	value := c.rest[:size]
	c.rest = c.rest[size:]
	return value
}

func (c *cursor) value(kind valueKind) parquet.Value {
	if kind == stringKind {
		return parquet.ByteArrayValue(c.bytes())
	}
	v, n := binary.Varint(c.rest)
	c.skip(n)
	return parquet.Int64Value(v)
}

// journalGroup presents some of a journal's records as a row group.
type journalGroup struct {
	// journal has no buffer and is copied for each read, so readers can overlap.
	journal journal
	entries []journalEntry
	times   extent
	// complete, unless nil, is applied to the records as they are loaded.
	complete func([]record)
}

func newJournalGroup(j journal, entries []journalEntry) *journalGroup {
	j.payload = nil
	g := &journalGroup{journal: j, entries: entries}
	for _, entry := range entries {
		g.times.add(extent{rows: 1, first: entry.sent, last: entry.sent})
	}
	return g
}

func (g *journalGroup) extent() extent { return g.times }

func (g *journalGroup) load(wanted func(*column) bool) (table, error) {
	j := g.journal
	records := make(recordTable, len(g.entries))
	for i, entry := range g.entries {
		if err := j.read(entry, &records[i], wanted); err != nil {
			return nil, err
		}
	}
	if g.complete != nil {
		g.complete(records)
	}
	return records, nil
}

func (g *journalGroup) loadedBytes(func(*column) bool) int64 {
	// A record has room for every column, so it is larger than its frame even without the text.
	size := int64(len(g.entries)) * recordBytes
	for _, entry := range g.entries {
		size += entry.size
	}
	return size
}

func (g *journalGroup) loadText(wanted map[int]*record) error {
	j := g.journal
	if j.textless {
		return nil
	}
	for i, r := range wanted {
		if err := j.read(g.entries[i], r, func(c *column) bool { return c.text }); err != nil {
			return err
		}
	}
	return nil
}
