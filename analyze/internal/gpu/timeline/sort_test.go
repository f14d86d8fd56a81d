package timeline

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMergeSortAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []int
		for _, run := range rapid.SliceOf(rapid.SliceOf(rapid.IntRange(0, 50))).Draw(t, "runs") {
			items = append(items, slices.Sorted(slices.Values(run))...)
		}
		want := slices.Sorted(slices.Values(items))
		mergeSort(items, nil, func(a, b *int) int { return cmp.Compare(*a, *b) })
		if !slices.Equal(items, want) {
			t.Fatalf("got %v, want %v", items, want)
		}
	})
}
