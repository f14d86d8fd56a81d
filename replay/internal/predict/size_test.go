package predict

import "testing"

func TestFirstTrueFindsEveryThresholdFromEveryGuess(t *testing.T) {
	const low, high = -3, 20
	for want := low; want <= high+1; want++ {
		for guess := low - 2; guess <= high+2; guess++ {
			got := firstTrue(low, guess, high, func(n int) bool {
				if n < low || n > high {
					t.Errorf("from %d it tried %d, which is out of range", guess, n)
				}
				return n >= want
			})
			if got != want {
				t.Errorf("from %d it found %d, want %d", guess, got, want)
			}
		}
	}
}
