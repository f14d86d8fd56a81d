package nsys

import "github.com/reprise/reprise/analyze/internal/gpu/timeline"

// stringIDs gives each distinct id of a string an index. The zero value is empty.
type stringIDs struct {
	timeline.Distinct[int64]
	// recent holds the index of the latest id that had each remainder. It saves nearly every row a search of the map.
	recent [1024]int32
}

// Index returns the index of an id, which it adds if it is new.
func (s *stringIDs) Index(id int64) int32 {
	index := &s.recent[uint64(id)%uint64(len(s.recent))]
	if len(s.List) == 0 || s.List[*index] != id {
		*index = s.Distinct.Index(id)
	}
	return *index
}
