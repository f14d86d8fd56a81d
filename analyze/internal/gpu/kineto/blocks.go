package kineto

import (
	"bytes"
	"io"
	"runtime"
	"sync"
)

const (
	// blockBytes is how much text one core parses at a time.
	blockBytes = 512 << 10
	// maxBlocks is the most blocks in flight. More would only wait, since one core fills the timeline.
	maxBlocks = 12
	// maxMisses is how many of a block's braces may open no event before the rest is left to the stream. It bounds
	// the work that is wasted on text that holds no events.
	maxMisses = 100
)

// block is a stretch of a trace's text, with the events that were found in it.
type block struct {
	// buffer has mendWindow bytes of room for the end of the block before, and then the text.
	buffer []byte
	// err is the error that came after the text. It is io.EOF in the last block of a sound file.
	err error
	// found is complete once parsing is done.
	found   []foundEvent
	parsing sync.WaitGroup
}

// foundEvent is a valid object that a comma follows. A block may begin anywhere, even inside a string, so the object
// is an event only if the stream arrives at its start.
type foundEvent struct {
	event
	// fromEnd is the distance from its start to the end of the block.
	fromEnd          int
	length, newlines int
}

// read replaces the block's text with the next size bytes of source.
func (b *block) read(source io.Reader, size int) {
	if b.buffer == nil {
		b.buffer = make([]byte, mendWindow+size)
	}
	// io.ReadFull would not tell the end of the text from the end of a gzip stream that is cut short.
	end := mendWindow
	for end < len(b.buffer) && b.err == nil {
		var n int
		n, b.err = source.Read(b.buffer[end:])
		end += n
	}
	b.buffer = b.buffer[:end]
}

// findEvents parses whatever looks like an event in the block's text.
func (b *block) findEvents() {
	b.found = b.found[:0]
	rest := b.buffer[mendWindow:]
	for misses := 0; misses < maxMisses; {
		brace := bytes.IndexByte(rest, '{')
		if brace < 0 {
			return
		}
		rest = rest[brace:]
		found := foundEvent{fromEnd: len(rest)}
		found.length = found.parse(rest)
		// Without the comma, the closing brace might be part of a name that needs mending.
		if found.length == 0 || !bytes.HasPrefix(rest[found.length:], []byte(",")) {
			misses++
			rest = rest[1:]
			continue
		}
		found.newlines = bytes.Count(rest[:found.length], []byte("\n"))
		b.found = append(b.found, found)
		rest = rest[found.length:]
	}
}

// blocks reads a text ahead of its reader, and parses its blocks on every core.
type blocks struct {
	// ready has the blocks in the order of the text, and spare has those that may be used again.
	ready, spare chan *block
	stopped      chan struct{}
	reading      sync.WaitGroup
}

// readBlocks starts to read source in blocks of a size.
func readBlocks(source io.Reader, size int) *blocks {
	count := min(3*runtime.GOMAXPROCS(0), maxBlocks)
	q := &blocks{ready: make(chan *block, count), spare: make(chan *block, count), stopped: make(chan struct{})}
	for range count {
		q.spare <- &block{}
	}
	q.reading.Go(func() { q.readAll(source, size) })
	return q
}

func (q *blocks) readAll(source io.Reader, size int) {
	for {
		select {
		case <-q.stopped:
			return
		case b := <-q.spare:
			b.read(source, size)
			b.parsing.Go(b.findEvents)
			q.ready <- b
			if b.err != nil {
				return
			}
		}
	}
}

// next returns the next block, which the caller puts in spare when it is done with it. There is none after a block
// with an error.
func (q *blocks) next() *block {
	b := <-q.ready
	b.parsing.Wait()
	return b
}

// stop returns once the source is read no more.
func (q *blocks) stop() {
	close(q.stopped)
	q.reading.Wait()
}
