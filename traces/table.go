package traces

import "time"

// table is the rows of a group in memory. Each has a position, which counts from 0 in the order of storage.
type table interface {
	// fill sets a record to a row, without its chunk times. It may leave out the columns that are not wanted.
	fill(position int, r *record, wanted func(*column) bool)
	// takeChunks visits every row, in the order of storage, with its chunk times, which are valid only for that call.
	// It may be called once, and before any filled record is kept.
	takeChunks(visit func(position int, chunks []time.Duration)) error
}

// recordTable is a table of rows that were stored as rows.
type recordTable []record

func (t recordTable) fill(position int, r *record, _ func(*column) bool) { *r = t[position] }

func (t recordTable) takeChunks(visit func(position int, chunks []time.Duration)) error {
	for position := range t {
		chunks := t[position].Time.Chunks
		t[position].Time.Chunks = nil
		visit(position, chunks)
	}
	return nil
}
