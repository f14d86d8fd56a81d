package schedule

// ordered is a heap.
type ordered[T any] struct {
	items  []T
	before func(a, b T) bool
}

func (h *ordered[T]) Len() int { return len(h.items) }

func (h *ordered[T]) Less(i, j int) bool { return h.before(h.items[i], h.items[j]) }

func (h *ordered[T]) Swap(i, j int) { h.items[i], h.items[j] = h.items[j], h.items[i] }

func (h *ordered[T]) Push(item any) { h.items = append(h.items, item.(T)) }

func (h *ordered[T]) Pop() any {
	last := len(h.items) - 1
	item := h.items[last]
	clear(h.items[last:])
	h.items = h.items[:last]
	return item
}
