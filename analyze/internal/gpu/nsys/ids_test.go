package nsys

import (
	"slices"
	"testing"
)

func TestIDsWithOneRemainderStayApart(t *testing.T) {
	var ids stringIDs
	var got []int32
	for _, id := range []int64{5, 1029, 5, 0, -1019, 1029, 0} {
		got = append(got, ids.Index(id))
	}
	if want := []int32{0, 1, 0, 2, 3, 1, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
