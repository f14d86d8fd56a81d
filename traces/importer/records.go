package importer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
)

var errTooDeep = fmt.Errorf("this record is nested over %d deep", rawjson.MaxDepth)

// envelope matches the start of an object whose first member is a list of records, as in an export of spans.
var envelope = regexp.MustCompile(`^\{\s*"(?:resourceSpans|resource_spans|batches|data)"\s*:\s*\[\s*(\{|\]\s*(?:\}|,\s*"(?:meta|total)"))`)

// records cuts JSON into objects: one a line, or spread over lines, or in an array. It opens an [envelope], so that
// the size of an export does not matter.
type records struct {
	text *text
	// byLine is set for JSON Lines, where a bad record ends with its line.
	byLine  bool
	inArray bool
	// inEnvelope is set inside an envelope's list.
	inEnvelope bool
	line       int
	record     recordBuffer
}

func newRecords(t *text) *records {
	r := &records{text: t, line: 1}
	// The first line may be the bad one, or a title.
	for _, line := range t.firstLines(3) {
		if startsArray(line) || envelope.Match(line) {
			break
		}
		_, valid := asJSON(line)
		if line[0] == '{' && valid {
			r.byLine = true
			break
		}
	}
	return r
}

// next returns a record, valid until the next call, and its first line. Its
// errors, io.EOF among them, end the file.
func (r *records) next() (record []byte, line int, err error) {
	if r.byLine {
		return r.nextLine()
	}
	if err := r.skipToObject(); err != nil {
		return nil, r.line, err
	}
	line = r.line
	record, err = r.readObject(&rawjson.Scanner{})
	return record, line, err
}

func (r *records) nextLine() (record []byte, line int, err error) {
	for {
		r.record.reset()
		line = r.line
		err = bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) {
			record, err = r.text.ReadSlice('\n')
			if err := r.record.add(record); err != nil {
				return nil, line, err
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, line, err
		}
		// Files that were joined have a mark at each start.
		record = bytes.TrimPrefix(r.record.bytes(), []byte("\xef\xbb\xbf"))
		r.line++
		if !isBlank(record) {
			return bytes.TrimRight(record, ", \t\r\n"), line, nil
		}
		if err != nil {
			return nil, line, err
		}
	}
}

func (r *records) skipToObject() error {
	for inComment := false; ; {
		c, err := r.text.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && (r.inArray || r.inEnvelope):
			return errors.New("the file ends inside an array, so it is cut short")
		case err != nil:
			return err
		case c == '\n':
			r.line++
			inComment = false
		case inComment || c == ' ' || c == '\t' || c == '\r' || c == ',' || c == '\x1a':
		case c == '#' || c == '/' || c == '`':
			inComment = true
		case c == '{':
			_ = r.text.UnreadByte() // It was just read.
			if !r.enterEnvelope() {
				return nil
			}
		case c == ']' && r.inEnvelope:
			if err := r.leaveEnvelope(); err != nil {
				return err
			}
		case c == '[' && !r.inArray, c == ']' && r.inArray:
			r.inArray = !r.inArray
		default:
			return fmt.Errorf("expected a JSON object, and found %q", c)
		}
	}
}

// enterEnvelope moves into the list of an envelope, and reports whether one came next.
func (r *records) enterEnvelope() bool {
	const longestStart = 256
	next, _ := r.text.Peek(longestStart) // A read error shows when it is reached.
	match := envelope.FindSubmatchIndex(next)
	if match == nil || r.inEnvelope {
		return false
	}
	listStart := match[2]
	r.inEnvelope = true
	r.line += bytes.Count(next[:listStart], []byte("\n"))
	_, _ = r.text.Discard(listStart) // They are buffered.
	return true
}

// leaveEnvelope skips what an envelope has after its list.
func (r *records) leaveEnvelope() error {
	r.inEnvelope = false
	var scanner rawjson.Scanner
	scanner.Scan([]byte("{"))
	_, err := r.readObject(&scanner)
	return err
}

// readObject reads up to the end of the scanner's object, whether that is valid or not.
func (r *records) readObject(scanner *rawjson.Scanner) ([]byte, error) {
	r.record.reset()
	for {
		_, err := r.text.Peek(1)
		if errors.Is(err, io.EOF) {
			return nil, errors.New(
				"the JSON object that starts here never ends, so the file is cut short or a quote is missing")
		}
		if err != nil {
			return nil, err
		}
		buffered, _ := r.text.Peek(r.text.Buffered())
		n, done := scanner.Scan(buffered)
		if scanner.Deepest > rawjson.MaxDepth {
			return nil, errTooDeep
		}
		if err := r.record.add(buffered[:n]); err != nil {
			return nil, err
		}
		_, _ = r.text.Discard(n) // they are buffered
		if done {
			record := r.record.bytes()
			r.line += bytes.Count(record, []byte("\n"))
			return record, nil
		}
	}
}

// recordBuffer collects the text of a record. It keeps a long one in pieces until its end, since a slice that grows
// leaves several times its size behind as garbage.
type recordBuffer struct {
	// head is the start of the record. Its memory serves the next record too.
	head []byte
	// rest has the pieces that did not fit there, and size counts the bytes of both.
	rest [][]byte
	size int
}

func (b *recordBuffer) reset() { *b = recordBuffer{head: b.head[:0]} }

// add copies the next piece of the record.
func (b *recordBuffer) add(piece []byte) error {
	b.size += len(piece)
	switch {
	case b.size > maxRecordBytes+len("\r\n"):
		return errTooLong
	case b.size <= max(cap(b.head), peekBytes):
		b.head = append(b.head, piece...)
	default:
		b.rest = append(b.rest, bytes.Clone(piece))
	}
	return nil
}

// bytes returns the whole record, which is valid until the next reset.
func (b *recordBuffer) bytes() []byte {
	if len(b.rest) > 0 {
		b.head = bytes.Join(slices.Insert(b.rest, 0, b.head), nil)
		b.rest = nil
	}
	return b.head
}

// asJSON returns a record as JSON, and whether that is valid.
func asJSON(record []byte) (text []byte, valid bool) {
	if rawjson.Valid(record) {
		return record, true
	}
	if !bytes.Contains(record, []byte("Infinity")) && !bytes.Contains(record, []byte("NaN")) {
		return record, false
	}
	text = withoutPythonNumbers(record)
	return text, rawjson.Valid(text)
}

// checkRecord returns the record as a JSON object, or the fault and how many lines into it that lies.
func checkRecord(record []byte) (object rawjson.Value, lines int, err error) {
	if len(record) > maxRecordBytes {
		return nil, 0, errTooLong
	}
	record, valid := asJSON(record)
	if valid {
		object = rawjson.Parse(record)
		if !object.IsObject() {
			return nil, 0, errors.New("expected a JSON object")
		}
		return object, 0, checkCounts(object)
	}
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(record, new(json.RawMessage)))
	if ok && !rawjson.TooDeep(record) {
		return nil, bytes.Count(record[:syntax.Offset], []byte("\n")), fmt.Errorf("not valid JSON: %w", syntax)
	}
	return nil, 0, errTooDeep
}
