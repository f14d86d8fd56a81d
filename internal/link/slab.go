package link

// slab allocates many small values that live about equally long. The garbage collector traces a few large blocks
// several times faster than it would each value. The zero value is ready to use.
type slab[T any] struct {
	// free is the rest of the latest block, and size is the length of that block.
	free []T
	size int
}

// copyOf returns a copy of some values.
func (s *slab[T]) copyOf(values ...T) []T {
	// Blocks grow to this length, so that a small trace stays small. A long slice would waste too much of one.
	const maxSize, maxShared = 1024, 128
	if len(values) > maxShared {
		return append([]T(nil), values...)
	}
	if len(values) > len(s.free) {
		s.size = min(2*s.size+len(values), maxSize)
		s.free = make([]T, s.size)
	}
	copied := s.free[:len(values):len(values)]
	s.free = s.free[len(values):]
	copy(copied, values)
	return copied
}

// add returns a copy of one value.
func (s *slab[T]) add(value T) *T { return &s.copyOf(value)[0] }
