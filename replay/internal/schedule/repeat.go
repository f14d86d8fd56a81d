package schedule

import (
	"cmp"
	"math"
	"time"
)

// repeated yields the turns Repeats times in a row, at their own rate. Each repeat is made of clones, so it shares with
// the others only what the trace's sessions share with one another.
func repeated(turns Stream, shape Shape, census *Census) Stream {
	return func(yield func(*Turn, error) bool) {
		r := newRepeater(shape, census)
		for repeat := range shape.Repeats {
			for turn, err := range turns {
				if err != nil {
					yield(nil, err)
					return
				}
				if !r.yieldUntil(r.add(turn, repeat), yield) {
					return
				}
			}
		}
		r.yieldUntil(math.MaxInt64, yield)
	}
}

// repeater moves turns into their repeats, and keeps them in order. The clones of a load can reach past the end of the
// trace, and so into the next repeat.
type repeater struct {
	sorter
	census *Census
	period time.Duration
	// copies is how many copy numbers the load takes up in each repeat.
	copies int
}

func newRepeater(shape Shape, census *Census) *repeater {
	return &repeater{
		sorter: newSorter(),
		census: census,
		period: min(shape.Scaled(census.period()), maxOffset/time.Duration(shape.Repeats)),
		copies: int(math.Ceil(shape.Load)),
	}
}

// add takes the next turn of a repeat, and returns the offset before which no later turn can come.
func (r *repeater) add(turn *Turn, repeat int) (settled time.Duration) {
	start := time.Duration(repeat) * r.period
	moved := turn.clone(repeat * r.copies)
	moved.At += start
	if moved.Copy > 0 {
		moved.Common = r.census.commonBlocks(chainedIDs(&turn.Request.Prefix))
	}
	r.sorter.add(moved)
	return min(moved.At, start+r.period)
}

// sorter holds turns until they can be yielded in the order of their offsets.
type sorter struct {
	waiting priorityQueue[*Turn]
	// added counts the turns so far.
	added int
}

func newSorter() sorter {
	isEarlier := func(a, b *Turn) bool {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Serial, b.Serial)) < 0
	}
	return sorter{waiting: priorityQueue[*Turn]{before: isEarlier}}
}

// add takes a turn whose offset is final. Turns with equal offsets keep the order in which they were added.
func (s *sorter) add(turn *Turn) {
	turn.Serial = s.added
	s.added++
	s.waiting.add(turn)
}

// yieldUntil yields the waiting turns up to an offset. It reports false if the reader wants no more.
func (s *sorter) yieldUntil(offset time.Duration, yield func(*Turn, error) bool) bool {
	for s.waiting.Len() > 0 && s.waiting.first().At <= offset {
		if !yield(s.waiting.take(), nil) {
			return false
		}
	}
	return true
}
