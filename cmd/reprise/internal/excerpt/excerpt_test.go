package excerpt

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheFirstParagraphsAreShownHoweverTheTextIsWritten(t *testing.T) {
	const text = "title\n  fact\n\nfinding\n\ntable\n"
	for paragraphs, want := range map[int]string{
		1: "title\n  fact\n  ...\n",
		2: "title\n  fact\n\nfinding\n  ...\n",
		3: text,
	} {
		for size := 1; size <= len(text); size++ {
			var shown strings.Builder
			w := NewWriter(&shown, paragraphs)
			for piece := range slices.Chunk([]byte(text), size) {
				written, err := w.Write(piece)
				if written != len(piece) || err != nil {
					t.Fatalf("wrote %d of %d bytes: %v", written, len(piece), err)
				}
			}
			if shown.String() != want {
				t.Errorf("in pieces of %d: got %q, want %q", size, shown.String(), want)
			}
		}
	}
}
