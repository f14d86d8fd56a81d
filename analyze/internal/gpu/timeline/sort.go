package timeline

import "sort"

// sortMostlySorted sorts items that are nearly in order, as a profile's tables are. It takes out the items that
// break the order, sorts them, and merges them back.
func sortMostlySorted[T any](items []T, compare func(a, b *T) int) {
	var strays []T
	kept := 0
	for i := range items {
		switch {
		case kept == 0 || compare(&items[kept-1], &items[i]) <= 0:
			items[kept] = items[i]
			kept++
		case len(strays) > len(items)/4:
			// So many strays are not worth their memory. They go back, and everything is sorted in place.
			copy(items[kept:], strays)
			sortInPlace(items, compare)
			return
		default:
			// Either of the two may be the one out of place.
			strays = append(strays, items[kept-1], items[i])
			kept--
		}
	}
	sortInPlace(strays, compare)
	mergeBack(items, kept, strays, compare)
}

// sortInPlace sorts items by comparing them where they lie. Comparing copies would put each copy on the heap.
func sortInPlace[T any](items []T, compare func(a, b *T) int) {
	sort.Slice(items, func(i, j int) bool { return compare(&items[i], &items[j]) < 0 })
}

// mergeSort sorts items that hold long runs in order, as a trace's frames do. It moves only what is out of place.
// It uses spare as room, and returns it for the next call.
func mergeSort[T any](items, spare []T, compare func(a, b *T) int) []T {
	if len(items) < 2 {
		return spare
	}
	half := len(items) / 2
	later := items[half:]
	spare = mergeSort(items[:half], spare, compare)
	spare = mergeSort(later, spare, compare)
	inPlace := func(i int) bool { return compare(&items[half-1], &later[i]) <= 0 }
	if inPlace(0) {
		return spare
	}
	strays := sort.Search(len(later), inPlace)
	spare = append(spare[:0], later[:strays]...)
	mergeBack(items[:half+strays], half, spare, compare)
	return spare
}

// mergeBack merges sorted strays with the sorted items[:kept], and fills items from its end.
func mergeBack[T any](items []T, kept int, strays []T, compare func(a, b *T) int) {
	for into := len(items) - 1; len(strays) > 0; into-- {
		last := len(strays) - 1
		if kept == 0 || compare(&items[kept-1], &strays[last]) <= 0 {
			items[into] = strays[last]
			strays = strays[:last]
		} else {
			items[into] = items[kept-1]
			kept--
		}
	}
}
