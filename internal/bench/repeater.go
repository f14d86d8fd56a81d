package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// shiftedNumber matches a time or an id, up to the end of its whole part.
var shiftedNumber = regexp.MustCompile(`"(ts|correlation|External id|id)": ?(\d+)`)

// piece is a stretch of a trace's events that ends in a number.
type piece struct {
	text   []byte
	number int64
	isTime bool
}

// repeater writes a trace whose events repeat, each copy with later times and ids of its own.
type repeater struct {
	// head is the text before the events, rest the events' text after the last piece, and tail the text after them.
	head, rest, tail []byte
	pieces           []piece
	// period is the time between copies, in microseconds, and ids is the number of ids that each has.
	period, ids int64
	// size is that of the real trace, in bytes.
	size int
}

func newRepeater(path string) (*repeater, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}
	const opening = `"traceEvents": [`
	start := bytes.Index(text, []byte(opening)) + len(opening)
	end := bytes.LastIndexByte(text, ']')
	if start < len(opening) || end < start {
		return nil, fmt.Errorf("%s has no events", path)
	}
	r := &repeater{head: text[:start], tail: text[end:], size: len(text)}
	r.cut(bytes.TrimRight(text[start:end], " \n"))
	return r, nil
}

// cut divides the events into pieces, and finds how far each copy must be shifted.
func (r *repeater) cut(events []byte) {
	var first, last int64
	done := 0
	for _, match := range shiftedNumber.FindAllSubmatchIndex(events, -1) {
		p := piece{text: events[done:match[4]], isTime: string(events[match[2]:match[3]]) == "ts"}
		p.number, _ = strconv.ParseInt(string(events[match[4]:match[5]]), 10, 64) // It is all digits.
		r.pieces = append(r.pieces, p)
		done = match[5]
		if !p.isTime {
			r.ids = max(r.ids, p.number+1)
			continue
		}
		if first == 0 || p.number < first {
			first = p.number
		}
		last = max(last, p.number)
	}
	r.rest = events[done:]
	r.period = last - first + 1000
}

func (r *repeater) writeTo(file io.Writer, copies int64) error {
	// A bufio.Writer keeps its first error for Flush.
	w := bufio.NewWriterSize(file, 1<<20)
	_, _ = w.Write(r.head)
	for n := range copies {
		if n > 0 {
			_ = w.WriteByte(',')
		}
		for _, p := range r.pieces {
			shift := n * r.ids
			if p.isTime {
				shift = n * r.period
			}
			_, _ = w.Write(strconv.AppendInt(append(w.AvailableBuffer(), p.text...), p.number+shift, 10))
		}
		_, _ = w.Write(r.rest)
	}
	_, _ = w.Write(r.tail)
	return w.Flush()
}

// save writes the copies to a file, which is gzipped if its name says so.
func (r *repeater) save(path string, copies int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(path, ".gz") {
		return errors.Join(r.writeTo(file, copies), file.Close())
	}
	packer := gzip.NewWriter(file)
	return errors.Join(r.writeTo(packer, copies), packer.Close(), file.Close())
}
