package traces

import (
	"iter"
	"time"
)

// textBatchBytes and textBatchRows bound the part of a trace whose text is loaded at a time.
const (
	textBatchBytes = 128 << 20
	textBatchRows  = 4096
)

// Rows yields the rows in arrival order, without their bodies and replies. Only
// the row groups that overlap in time are in memory together. An error is the
// last thing yielded.
func (t *Trace) Rows() iter.Seq2[Row, error] { return t.rows(notText) }

// RowsWithoutLists is [Trace.Rows] without the hashes, chunk times, headers and
// dependencies, which in agent traffic take most of the time to read.
func (t *Trace) RowsWithoutLists() iter.Seq2[Row, error] { return t.rows(isScalar) }

func isScalar(c *column) bool { return !c.text && !c.list }

func notText(c *column) bool { return !c.text }

func (t *Trace) rows(wanted func(*column) bool) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for next, err := range t.merged(wanted) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			if !yield(next.record.Row, nil) {
				return
			}
		}
	}
}

// RowsWithText is [Trace.Rows] with bodies and replies, which it reads about
// 128 MiB at a time.
func (t *Trace) RowsWithText() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var batch []located
		var batchBytes int64
		for next, err := range t.merged(notText) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			next.record = new(*next.record)
			batch = append(batch, next)
			batchBytes += next.record.Request.Bytes.Value
			if len(batch) == textBatchRows || batchBytes >= textBatchBytes {
				if !yieldWithText(batch, yield) {
					return
				}
				batch = batch[:0]
				batchBytes = 0
			}
		}
		yieldWithText(batch, yield)
	}
}

// Find returns the row with the given id, and its text. ok is false if there is none.
func (t *Trace) Find(id string) (row Row, ok bool, err error) {
	for next, err := range t.merged(notText) {
		if err != nil {
			return Row{}, false, err
		}
		if next.record.ID == id {
			err := next.group.loadText(map[int]*record{next.position: next.record})
			return next.record.Row, err == nil, err
		}
	}
	return Row{}, false, nil
}

// yieldWithText loads the text of a batch and yields its rows. It reports whether to go on.
func yieldWithText(batch []located, yield func(Row, error) bool) bool {
	wanted := map[rowGroup]map[int]*record{}
	for _, l := range batch {
		if wanted[l.group] == nil {
			wanted[l.group] = map[int]*record{}
		}
		wanted[l.group][l.position] = l.record
	}
	for group, records := range wanted {
		if err := group.loadText(records); err != nil {
			yield(Row{}, err)
			return false
		}
	}
	for i, l := range batch {
		batch[i] = located{}
		if !yield(l.record.Row, nil) {
			return false
		}
	}
	return true
}

// located is a record and where its text is.
type located struct {
	record   *record
	group    rowGroup
	position int
}

// merged yields the records of all the groups in arrival order. Each record is reused for a later one.
func (t *Trace) merged(wanted func(*column) bool) iter.Seq2[located, error] {
	load := func(index int) (*sortedGroup[[]time.Duration], error) {
		return loadSorted(t.groups[index], wanted, copyChunks)
	}
	return func(yield func(located, error) bool) {
		for g, err := range mergeGroups(t.groups, load) {
			if err != nil {
				yield(located{}, err)
				return
			}
			g.head.Time.Chunks = g.kept[g.position()]
			g.kept[g.position()] = nil
			if !yield(located{record: &g.head, group: g.group, position: g.position()}, nil) {
				return
			}
		}
	}
}

// copyChunks returns a copy of a row's chunk times, or nil if it has none.
func copyChunks(row *Row) []time.Duration {
	return append([]time.Duration(nil), row.Time.Chunks...)
}
