package replay

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/reprise/reprise/traces"
)

// Requests are built this far ahead, so that reading the trace delays none.
const (
	readAheadRequests = 4096
	readAheadBytes    = 128 << 20
)

// jobQueue holds built requests, within a bound on their number and size.
type jobQueue struct {
	jobs  chan *job
	bytes *semaphore.Weighted
	// simulatedSource may be read once the queue is drained.
	simulatedSource bool
}

func (r *replayer) readAhead(ctx context.Context, trace *traces.Trace) *jobQueue {
	q := &jobQueue{jobs: make(chan *job, readAheadRequests), bytes: semaphore.NewWeighted(readAheadBytes)}
	go func() {
		defer close(q.jobs)
		for j, err := range r.jobs(trace) {
			if err = cmp.Or(err, ctx.Err()); err == nil {
				err = q.bytes.Acquire(ctx, j.weight())
			}
			if err != nil {
				r.abort(err)
				return
			}
			q.simulatedSource = q.simulatedSource || j.simulatedSource
			q.jobs <- j
		}
	}()
	return q
}

func (j *job) weight() int64 { return min(j.row.Request.Bytes.Value, readAheadBytes) }

func (q *jobQueue) next() (*job, bool) {
	j, ok := <-q.jobs
	if ok {
		q.bytes.Release(j.weight())
	}
	return j, ok
}

// drain waits for the reader to stop, which it does at the end or when cancelled.
func (q *jobQueue) drain() {
	for j := range q.jobs {
		q.bytes.Release(j.weight())
	}
}
