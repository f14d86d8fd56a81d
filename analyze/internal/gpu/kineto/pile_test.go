package kineto

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

func TestAPileKeepsItsOrderAcrossChunks(t *testing.T) {
	var p pile[int]
	var want []int
	for i := range 100_000 {
		p.add(i)
		want = append(want, i)
	}
	if !slices.Equal(p.take(), want) {
		t.Error("the items differ from those that were added")
	}
}

func TestAMemoStaysRightAndSmallWithEndlessNames(t *testing.T) {
	var m memo[string]
	for i := range maxRemembered + 10 {
		got := m.of(fmt.Appendf(nil, `"%d"`, i), func(text string) string { return text })
		if got != strconv.Itoa(i) || len(m.made) > maxRemembered {
			t.Fatalf("name %d gave %q, with %d remembered", i, got, len(m.made))
		}
	}
}
