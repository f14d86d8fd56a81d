package traces

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"time"
)

// arrival is what orders the rows of one part of a trace.
type arrival struct {
	sent, seq int64
	id        string
}

func arrivalOf(r *record) arrival { return arrival{sent: r.Time.Sent, seq: r.seq, id: r.ID} }

func (a arrival) compare(b arrival) int {
	if a.sent != b.sent {
		return cmp.Compare(a.sent, b.sent)
	}
	return cmp.Or(cmp.Compare(a.seq, b.seq), cmp.Compare(a.id, b.id))
}

// sortedGroup is a group in memory, which gives its rows in arrival order. T is what is kept of a row's chunk times.
type sortedGroup[T any] struct {
	group rowGroup
	table table
	// kept is by the rows' positions.
	kept []T
	// order has the positions of the rows that are still to come, and head is the first of those rows.
	order []int32
	head  record
}

// loadSorted reads the wanted columns of a group. keep is given each row, with its chunk times and no other list.
func loadSorted[T any](group rowGroup, wanted func(*column) bool, keep func(*Row) T) (*sortedGroup[T], error) {
	loaded, err := group.load(wanted)
	if err != nil {
		return nil, err
	}
	rows := group.extent().rows
	g := &sortedGroup[T]{group: group, table: loaded, kept: make([]T, rows), order: make([]int32, rows)}
	arrivals := make([]arrival, rows)
	err = loaded.takeChunks(func(position int, chunks []time.Duration) {
		loaded.fill(position, &g.head, isScalar)
		g.head.Time.Chunks = chunks
		g.order[position] = int32(position)
		arrivals[position] = arrivalOf(&g.head)
		g.kept[position] = keep(&g.head.Row)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(g.order, func(a, b int32) int { return arrivals[a].compare(arrivals[b]) })
	return g, nil
}

// position returns that of the head.
func (g *sortedGroup[T]) position() int { return int(g.order[0]) }

// fillHead reads the next row into the head. It reports whether there is one.
func (g *sortedGroup[T]) fillHead() bool {
	if len(g.order) == 0 {
		return false
	}
	g.table.fill(g.position(), &g.head, notText)
	return true
}

// mayFollow reports whether another group may hold a row that comes before the head. Within a part, groups that start
// at the same time are stored in order, so a tie does not count, and a trace without times is read a group at a time.
func (g *sortedGroup[T]) mayFollow(other rowGroup) bool {
	first := other.extent().first
	return first < g.head.Time.Sent || first == g.head.Time.Sent && partOf(other) < partOf(g.group)
}

// mergeGroups yields, for each row in arrival order, the group that has it as its head. The caller may change the
// head. A group is loaded only when the merge reaches its first row, so load is called with 0, 1, 2 and so on.
func mergeGroups[T any](groups []rowGroup, load func(int) (*sortedGroup[T], error)) iter.Seq2[*sortedGroup[T], error] {
	return func(yield func(*sortedGroup[T], error) bool) {
		var loaded groupHeap[T]
		next := 0
		for next < len(groups) || len(loaded) > 0 {
			if next < len(groups) && (len(loaded) == 0 || loaded[0].mayFollow(groups[next])) {
				group, err := load(next)
				if err != nil {
					yield(nil, err)
					return
				}
				next++
				if group.fillHead() {
					heap.Push(&loaded, group)
				}
				continue
			}
			earliest := loaded[0]
			if !yield(earliest, nil) {
				return
			}
			earliest.order = earliest.order[1:]
			if earliest.fillHead() {
				heap.Fix(&loaded, 0)
			} else {
				heap.Pop(&loaded)
			}
		}
	}
}

// groupHeap is a heap of groups, by their heads.
type groupHeap[T any] []*sortedGroup[T]

func (h *groupHeap[T]) Len() int       { return len(*h) }
func (h *groupHeap[T]) Swap(i, j int)  { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *groupHeap[T]) Push(group any) { *h = append(*h, group.(*sortedGroup[T])) }

func (h *groupHeap[T]) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	if a.head.Time.Sent == b.head.Time.Sent && partOf(a.group) != partOf(b.group) {
		return partOf(a.group) < partOf(b.group)
	}
	return arrivalOf(&a.head).compare(arrivalOf(&b.head)) < 0
}

func (h *groupHeap[T]) Pop() any {
	last := len(*h) - 1
	(*h)[last] = nil
	*h = (*h)[:last]
	return nil
}
