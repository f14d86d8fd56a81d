package summary

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

// NewGapCounter returns a function that gives a pass of a search the nanoseconds between a row's chunks, if it is a
// measured request that succeeded.
func NewGapCounter(search *percentile.Search) func(*traces.Row) {
	counter := search.NewCounter()
	var gaps []int64
	return func(row *traces.Row) {
		chunks := row.Time.Chunks
		if len(chunks) < 2 || !IsMeasured(row) || !row.Succeeded() || row.Time.SlowClient {
			return
		}
		// The chunks of several choices are interleaved, so their gaps are no reader's.
		if row.Reply.Choices > 1 || row.Time.Buffered() {
			return
		}
		gaps = slices.Grow(gaps[:0], len(chunks))[:len(chunks)-1]
		for i := range gaps {
			gaps[i] = int64(chunks[i+1] - chunks[i])
		}
		counter.Add(gaps)
	}
}

// FinishGaps ends the first pass of a search among a trace's gaps, and reads the trace again until the search is done.
func FinishGaps(trace *traces.Trace, search *percentile.Search) error {
	again := traces.Scan[struct{}]{WithoutLists: true}
	again.NewDigest = func() func(*traces.Row) struct{} {
		count := NewGapCounter(search)
		return func(row *traces.Row) struct{} {
			count(row)
			return struct{}{}
		}
	}
	for {
		if err := search.EndPass(); err != nil {
			return fmt.Errorf("the gaps between chunks: %w", err)
		}
		if search.Done() {
			return nil
		}
		if err := again.Digest(trace); err != nil {
			return err
		}
	}
}
