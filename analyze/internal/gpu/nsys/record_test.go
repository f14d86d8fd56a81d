package nsys

import (
	"slices"
	"testing"
)

func TestAnIntegerReadsAlikeWhateverFollowsIt(t *testing.T) {
	for stored, want := range map[string]int64{
		"\x7f":                             127,
		"\xff":                             -1,
		"\x80\x00":                         -32768,
		"\x01\x00\x02":                     65538,
		"\xff\xff\xff\xff\xff\xfe":         -2,
		"\x7f\xff\xff\xff\xff\xff\xff\xff": 1<<63 - 1,
	} {
		followed := []byte(stored + "\xaa\xaa\xaa\xaa\xaa\xaa\xaa")[:len(stored)]
		for _, b := range [][]byte{followed, slices.Clip(followed)} {
			if got := signedBigEndian(b); got != want {
				t.Errorf("% x with room for %d: got %d, want %d", b, cap(b), got, want)
			}
		}
	}
}
