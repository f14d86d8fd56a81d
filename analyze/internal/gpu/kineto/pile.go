package kineto

import "slices"

// pile gathers items whose number is not known beforehand. It copies each once, where a slice that grows would copy
// each about five times and leave as much garbage. The zero value is empty.
type pile[T any] struct {
	full [][]T
	last []T
}

func (p *pile[T]) add(item T) {
	const chunkLength = 1 << 15
	if len(p.last) == chunkLength {
		p.full = append(p.full, p.last)
		p.last = make([]T, 0, chunkLength)
	}
	p.last = append(p.last, item)
}

// take empties the pile, and returns its items in the order in which they were added.
func (p *pile[T]) take() []T {
	items := slices.Concat(append(p.full, p.last)...)
	*p = pile[T]{}
	return items
}
