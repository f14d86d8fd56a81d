package kineto

import (
	"errors"
	"fmt"
	"io"

	"github.com/reprise/reprise/internal/rawjson"
)

// maxValueBytes bounds one event, or one member beside the events.
const maxValueBytes = 64 << 20

var errCutShort = errors.New("the trace is cut short; the profiler may not have finished writing it")

// stream reads JSON a value at a time, since a trace can be larger than memory. It checks neither the
// values nor the commas between them, so a flaw in what is never read does not cost the trace.
type stream struct {
	blocks *blocks
	// current is the block that has been reached, or nil before the first.
	current *block
	// rest is the text from the stream's position to the end of current.
	rest []byte
	// found holds those of current's events that have not been passed.
	found []foundEvent
	// line is the number of the line that has been reached, from 1.
	line int
	// value is the buffer that next reuses.
	value []byte
}

// readError words a failure to read or unpack the file.
func readError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return fmt.Errorf("the trace is damaged (%w); copy it again", err)
}

// fill reads on until rest has at least size bytes, which may be at most mendWindow.
func (s *stream) fill(size int) error {
	for len(s.rest) < size {
		if s.current != nil && s.current.err != nil {
			return readError(s.current.err)
		}
		next := s.blocks.next()
		joined := next.buffer[mendWindow-len(s.rest):]
		copy(joined, s.rest)
		if s.current != nil {
			s.blocks.spare <- s.current
		}
		s.current = next
		s.rest = joined
		s.found = next.found
	}
	return nil
}

// peek returns the next byte that is no space or separator.
func (s *stream) peek() (byte, error) {
	for {
		for i, c := range s.rest {
			if c > ' ' && c != ',' && c != ':' {
				s.rest = s.rest[i:]
				return c, nil
			}
			if c == '\n' {
				s.line++
			}
		}
		s.rest = nil
		if err := s.fill(1); err != nil {
			return 0, err
		}
	}
}

// each takes the object or array that peek has found, and calls visit at the start of
// each member or element.
func (s *stream) each(closer byte, visit func() error) error {
	s.rest = s.rest[1:]
	for {
		c, err := s.peek()
		if err != nil {
			return err
		}
		if c == closer {
			s.rest = s.rest[1:]
			return nil
		}
		if err := visit(); err != nil {
			return err
		}
	}
}

// next returns the next value, which is overwritten by the call after.
func (s *stream) next() (rawjson.Value, error) {
	if _, err := s.peek(); err != nil {
		return nil, err
	}
	var scanner rawjson.Scanner
	firstLine := s.line
	s.value = s.value[:0]
	for len(s.value) <= maxValueBytes {
		if err := s.fill(1); err != nil {
			return nil, err
		}
		n, done := scanner.Scan(s.rest)
		s.line = firstLine + scanner.Newlines
		s.value = append(s.value, s.rest[:n]...)
		s.rest = s.rest[n:]
		if done && len(s.value) == 0 {
			return nil, fmt.Errorf("line %d is not valid JSON", s.line)
		}
		if done {
			return s.value, nil
		}
	}
	return nil, fmt.Errorf("line %d: a value has over 64 MiB, so the trace is damaged", s.line)
}

// nextEvent returns the event that peek has found. It lasts until the stream is read again.
func (s *stream) nextEvent() (*event, error) {
	for len(s.found) > 0 && s.found[0].fromEnd > len(s.rest) {
		s.found = s.found[1:]
	}
	if len(s.found) > 0 && s.found[0].fromEnd == len(s.rest) {
		found := &s.found[0]
		s.rest = s.rest[found.length:]
		s.line += found.newlines
		return &found.event, nil
	}

	// This event is the last, or has a flaw, or lies across two blocks.
	s.mendName()
	text, err := s.next()
	if err != nil {
		return nil, err
	}
	if !rawjson.Valid(text) {
		return nil, fmt.Errorf("line %d: an event is not valid JSON, so the trace is damaged", s.line)
	}
	e := &event{}
	e.parse(text)
	return e, nil
}
