package traces

import (
	"iter"
	"runtime"
	"sync"
)

// readAheadBytes bounds the groups that a scan has begun to read before they are needed.
const readAheadBytes = 128 << 20

// Scan reads a trace on every core, and holds none of its chunk times, which are most of a large trace. They are shown
// to a digest as they are read, and what it makes of them, a T, comes with each row in their place.
type Scan[T any] struct {
	// NewDigest, unless nil, returns a digest. Each is called from one goroutine at a time, with some of the rows in no
	// particular order. Such a row has its Chunks, and need not have any other list. It is valid only for that call.
	NewDigest func() func(*Row) T
	// WithoutLists leaves out the hashes, headers and dependencies.
	WithoutLists bool
}

// Scanned is a row of a [Scan]. The row itself is reused for a later one, but its strings and slices may be kept.
type Scanned[T any] struct {
	// Row has no text and no Chunks. Its metrics and its [Timing.Stream] are as if it had them.
	Row *Row
	// Digest is what the digest returned for the row.
	Digest T
}

// digested is what a scan keeps of a row's chunk times.
type digested[T any] struct {
	stream Stream
	digest T
}

// Rows yields the rows of a trace in arrival order. An error is the last thing yielded. No digest runs after it ends.
func (s Scan[T]) Rows(trace *Trace) iter.Seq2[Scanned[T], error] {
	return func(yield func(Scanned[T], error) bool) {
		reader := s.startReading(trace.groups)
		defer reader.stop()
		for group, err := range mergeGroups(trace.groups, reader.take) {
			if err != nil {
				yield(Scanned[T]{}, err)
				return
			}
			kept := &group.kept[group.position()]
			group.head.Time.scanned = kept.stream
			if !yield(Scanned[T]{Row: &group.head.Row, Digest: kept.digest}, nil) {
				return
			}
		}
	}
}

// Digest shows every row of a trace to the digests, and keeps nothing.
func (s Scan[T]) Digest(trace *Trace) error {
	reader := s.startReading(trace.groups)
	defer reader.stop()
	for index := range trace.groups {
		if _, err := reader.take(index); err != nil {
			return err
		}
	}
	return nil
}

func (s Scan[T]) wants(c *column) bool {
	return isScalar(c) || c.name == chunksColumn || !c.text && !s.WithoutLists
}

// groupReader loads the groups of a scan on other goroutines, a few ahead of the one that is needed.
type groupReader[T any] struct {
	scan   Scan[T]
	groups []rowGroup
	// begun has the groups that have been handed to the workers and not yet taken, and begunBytes is their size.
	begun      []*groupJob[T]
	begunBytes int64
	jobs       chan *groupJob[T]
	workers    sync.WaitGroup
}

// groupJob is the loading of one group. Its results are set once done is closed.
type groupJob[T any] struct {
	group  rowGroup
	bytes  int64
	done   chan struct{}
	loaded *sortedGroup[digested[T]]
	err    error
}

func (s Scan[T]) startReading(groups []rowGroup) *groupReader[T] {
	workers := min(runtime.GOMAXPROCS(0), len(groups))
	r := &groupReader[T]{scan: s, groups: groups, jobs: make(chan *groupJob[T], workers)}
	for range workers {
		keep := s.newKeeper()
		r.workers.Go(func() {
			for job := range r.jobs {
				job.loaded, job.err = loadSorted(job.group, s.wants, keep)
				close(job.done)
			}
		})
	}
	return r
}

// newKeeper returns a function that reduces a row's chunk times to what the scan keeps of them.
func (s Scan[T]) newKeeper() func(*Row) digested[T] {
	var digest func(*Row) T
	if s.NewDigest != nil {
		digest = s.NewDigest()
	}
	return func(row *Row) (kept digested[T]) {
		kept.stream = row.Time.Stream()
		if digest != nil {
			kept.digest = digest(row)
		}
		return kept
	}
}

// take waits for the next group, whose index is given.
func (r *groupReader[T]) take(index int) (*sortedGroup[digested[T]], error) {
	if len(r.begun) == 0 {
		r.begin(r.groups[index])
	}
	r.readAhead(index)
	job := r.begun[0]
	<-job.done
	r.begun[0] = nil
	r.begun = r.begun[1:]
	r.begunBytes -= job.bytes
	r.readAhead(index + 1)
	return job.loaded, job.err
}

// readAhead begins more of the groups from the next one on, until each worker has one or the memory is used.
func (r *groupReader[T]) readAhead(next int) {
	for _, group := range r.groups[next+len(r.begun):] {
		if len(r.begun) == cap(r.jobs) || r.begunBytes+group.loadedBytes(r.scan.wants) > readAheadBytes {
			return
		}
		r.begin(group)
	}
}

// begin hands a group to the workers.
func (r *groupReader[T]) begin(group rowGroup) {
	job := &groupJob[T]{group: group, bytes: group.loadedBytes(r.scan.wants), done: make(chan struct{})}
	r.begun = append(r.begun, job)
	r.begunBytes += job.bytes
	r.jobs <- job
}

// stop waits for the groups that are being loaded.
func (r *groupReader[T]) stop() {
	close(r.jobs)
	r.workers.Wait()
}
