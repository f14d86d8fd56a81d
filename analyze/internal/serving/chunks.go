package serving

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/scratch"
)

// chunkMemoryBytes is the most that a run's chunk times take in memory. It holds about four million of them.
const chunkMemoryBytes = 16 << 20

// chunkStore holds the chunk times of a run, as the differences between them. What does not fit in memory goes to a
// temporary file. The zero value is empty.
type chunkStore struct {
	// mu guards the rest while times are added.
	mu sync.Mutex
	// file is nil until it is needed. It has the first fileBytes, and recent has the rest.
	file      *scratch.File
	fileBytes int64
	recent    []byte
	// read holds the bytes that were read from the file last.
	read []byte
	// err is the first failure of the file.
	err error
}

// storedChunks is the chunks of one request. The zero value has none.
type storedChunks struct {
	store *chunkStore
	// offset and bytes say where in the store their times are.
	offset       int64
	bytes, count int32
	first, last  time.Duration
}

// add stores the times of one request's chunks. Several goroutines may call it at once.
func (s *chunkStore) add(chunks []time.Duration) storedChunks {
	if len(chunks) == 0 {
		return storedChunks{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.recent) >= chunkMemoryBytes {
		s.spill()
	}
	start := len(s.recent)
	var previous time.Duration
	for _, at := range chunks {
		s.recent = binary.AppendVarint(s.recent, int64(at-previous))
		previous = at
	}
	return storedChunks{
		store:  s,
		offset: s.fileBytes + int64(start),
		bytes:  int32(len(s.recent) - start),
		count:  int32(len(chunks)),
		first:  chunks[0],
		last:   previous,
	}
}

// spill moves the times in memory to the end of the file.
func (s *chunkStore) spill() {
	if s.file == nil && s.err == nil {
		s.file, s.err = scratch.Create()
	}
	if s.err == nil {
		_, s.err = s.file.Write(s.recent)
	}
	s.fileBytes += int64(len(s.recent))
	s.recent = s.recent[:0]
}

// encoded returns the stored form of some chunks, which is valid until the next call. It is empty after a failure.
func (s *chunkStore) encoded(c storedChunks) []byte {
	if c.offset >= s.fileBytes {
		return s.recent[c.offset-s.fileBytes:][:c.bytes]
	}
	s.read = slices.Grow(s.read[:0], int(c.bytes))[:c.bytes]
	if s.err == nil {
		_, s.err = s.file.ReadAt(s.read, c.offset)
	}
	if s.err != nil {
		return nil
	}
	return s.read
}

// failure returns an error if any times were lost.
func (s *chunkStore) failure() error {
	if s.err == nil {
		return nil
	}
	return fmt.Errorf("keeping chunk times in a temporary file: %w; set TMPDIR to a folder with room", s.err)
}

func (s *chunkStore) close() error {
	if s.file == nil {
		return s.failure()
	}
	return errors.Join(s.failure(), s.file.Close())
}

// HasChunks reports whether the request has times of its chunks. One without any only keeps others waiting.
func (r *Request) HasChunks() bool { return r.chunks.count > 0 }

// Chunks yields the arrival of each chunk, from Sent. The run must be open, and have no other such loop going on.
func (r *Request) Chunks() iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		if !r.HasChunks() {
			return
		}
		var at time.Duration
		for rest := r.chunks.store.encoded(r.chunks); len(rest) > 0; {
			gap, size := binary.Varint(rest)
			at += time.Duration(gap)
			if size <= 0 || !yield(at) {
				return
			}
			rest = rest[size:]
		}
	}
}

// gapsOf yields the time between each two chunks of each request.
func gapsOf(requests []*Request) iter.Seq2[*Request, timeline.Interval] {
	return func(yield func(*Request, timeline.Interval) bool) {
		for _, r := range requests {
			if r.onlyEnds {
				continue
			}
			var gap timeline.Interval
			isFirst := true
			for at := range r.Chunks() {
				gap = timeline.Interval{Start: gap.End, End: r.Sent + int64(at)}
				if !isFirst && !yield(r, gap) {
					return
				}
				isFirst = false
			}
		}
	}
}
