package importer

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/reprise/reprise/internal/rawjson"
)

// A log may start with records of other kinds, so this many are searched for a format's marks, within this size.
const (
	maxSampleRecords = 200
	maxSampleBytes   = 16 << 20
)

// recordSource gives the JSON records of a file.
type recordSource interface {
	// next returns a record, valid until the next call, and its first line. Its errors, io.EOF among them, end the
	// file.
	next() (record []byte, line int, err error)
}

// withContent opens the file, and passes it to one of the functions: as records, or as text if it is no JSON.
func (f *file) withContent(useRecords func(recordSource) error, useText func(*text) error) (err error) {
	content, err := os.Open(f.path)
	if err != nil {
		return errors.Unwrap(err) // The caller names the file.
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	if isParquet(content) {
		rows, err := openParquet(content)
		if err != nil {
			return err
		}
		return errors.Join(useRecords(rows), rows.close())
	}
	t, err := openText(content, f.Encoding)
	if err != nil {
		return err
	}
	if t.startsAsJSON() {
		return useRecords(newRecords(t))
	}
	return useText(t)
}

// formatOf returns the format of a file of records. It is nil if the file has none, or cannot be read.
func (b *batch) formatOf(path string) *format {
	f := b.newFile(path, b.options)
	f.SkipBadRows = true
	var found *format
	findFormat := func(source recordSource) (err error) {
		found, _, err = f.findFormat(&sample{rest: source})
		return err
	}
	_ = f.withContent(findFormat, func(*text) error { return nil }) // Whoever reads the file reports its errors.
	return found
}

// scan passes each valid record of the file to a function, for a reader that must know something of all before it reads
// the first.
func (f *file) scan(visit func(record *object)) {
	visitAll := func(source recordSource) error {
		for {
			record, _, err := source.next()
			if err != nil {
				return err
			}
			if value, _, err := checkRecord(record); err == nil {
				visit(f.newObject(value))
			}
		}
	}
	_ = f.withContent(visitAll, func(*text) error { return nil }) // The reading that follows reports the errors.
}

// readAnyRecords reads records of any format.
func (f *file) readAnyRecords(source recordSource) error {
	start := &sample{rest: source}
	found, marked, err := f.findFormat(start)
	if err != nil {
		return err
	}
	if len(start.records) == 0 {
		return f.readRecords(start, nil) // It reports why there is none.
	}
	reader, err := f.newReader(found, f.newObject(marked.text))
	if err != nil {
		return f.check(marked.line, fatal{err})
	}
	return f.readRecords(start, reader)
}

// newReader returns the reader of a format, or the generic one if that is nil.
func (f *file) newReader(found *format, marked *object) (recordReader, error) {
	if found == nil {
		return f.newGeneric(marked, preset{})
	}
	f.format = found
	return found.newReader(f, marked)
}

// findFormat takes records into the sample until one has a format's marks, and returns both. If none has, it returns
// no format and the first record. It drops bad records from the start, so the sample is empty if none is valid.
func (f *file) findFormat(start *sample) (*format, sampled, error) {
	var first sampled
	for first.text == nil || len(start.records) < maxSampleRecords && start.size < maxSampleBytes {
		record, ok := start.take()
		if !ok {
			break
		}
		value, linesIn, err := checkRecord(record.text)
		if err != nil && first.text != nil {
			continue // It is reported in its turn.
		}
		if err != nil {
			start.dropLast()
			if err := f.check(record.line+linesIn, err); err != nil {
				return nil, sampled{}, err
			}
			continue
		}
		found, err := recognise(f.newObject(value), false)
		if found != nil || err != nil {
			return found, sampled{text: value, line: record.line}, f.checkFatal(record.line, err)
		}
		if first.text == nil {
			first = sampled{text: bytes.Clone(value), line: record.line}
		}
	}
	return nil, first, nil
}

// readRecords gives each record to the reader.
func (f *file) readRecords(source recordSource, reader recordReader) error {
	for {
		record, line, err := source.next()
		if errors.Is(err, io.EOF) {
			return finishReading(reader)
		}
		if err != nil {
			return f.check(line, fatal{err})
		}
		value, linesIn, err := checkRecord(record)
		if err != nil && f.format != nil && f.format.kind == agentLog && !bytes.HasSuffix(record, []byte("}")) {
			f.note("lines that an agent had only half written were left out")
			continue
		}
		if err == nil {
			o := f.newObject(value)
			o.line = (&lineFinder{record: value, line: line}).find
			err = reader.read(o)
		}
		if err := f.check(line+linesIn, err); err != nil {
			return err
		}
	}
}

func finishReading(reader recordReader) error {
	if unfinished, ok := reader.(finisher); ok {
		return unfinished.finish()
	}
	return nil
}

// readEach reads the objects of a list in a record, each of which stands or falls by itself.
func (f *file) readEach(record *object, list rawjson.Value, read func(*object) error) error {
	for value := range list.Elements() {
		if err := read(record.item(value)); err != nil {
			if err := f.check(record.line(value), err); err != nil {
				return err
			}
		}
	}
	return nil
}

// sample is a source whose first records can be looked at before they are read.
type sample struct {
	records []sampled
	// size counts the bytes of the records.
	size int
	rest recordSource
	// err is what ended rest while the sample was taken, and errLine is where.
	err     error
	errLine int
}

// sampled is a record and its first line.
type sampled struct {
	text []byte
	line int
}

// take adds the next record to the sample, unless the source has ended.
func (s *sample) take() (record sampled, ok bool) {
	if len(s.records) > 0 { // The source is about to reuse the memory of the last one.
		last := &s.records[len(s.records)-1]
		last.text = bytes.Clone(last.text)
	}
	record.text, record.line, s.err = s.rest.next()
	if s.err != nil {
		s.errLine = record.line
		return record, false
	}
	s.records = append(s.records, record)
	s.size += len(record.text)
	return record, true
}

func (s *sample) dropLast() { s.records = s.records[:len(s.records)-1] }

func (s *sample) next() (record []byte, line int, err error) {
	switch {
	case len(s.records) > 0:
		first := s.records[0]
		s.records[0] = sampled{}
		s.records = s.records[1:]
		return first.text, first.line, nil
	case s.err != nil:
		return nil, s.errLine, s.err
	default:
		return s.rest.next()
	}
}

// lineFinder finds the lines of the values in a record. It counts from the last one that it found, since they are
// mostly asked for in order.
type lineFinder struct {
	record rawjson.Value
	// offset is a place in the record, and line is its line in the file.
	offset, line int
}

func (l *lineFinder) find(inner rawjson.Value) int {
	offset := inner.OffsetIn(l.record)
	if offset < 0 || offset >= len(l.record) || len(inner) == 0 || &l.record[offset] != &inner[0] {
		return l.line // The value was JSON in a string, and is a copy.
	}
	if offset >= l.offset {
		l.line += bytes.Count(l.record[l.offset:offset], []byte("\n"))
	} else {
		l.line -= bytes.Count(l.record[offset:l.offset], []byte("\n"))
	}
	l.offset = offset
	return l.line
}
