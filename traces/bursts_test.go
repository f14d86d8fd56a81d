package traces

import (
	"testing"
	"time"
)

func TestWhichStreamsWereBuffered(t *testing.T) {
	// stream returns 40 chunks, of which the first few come 20 µs apart and the others at a pace.
	stream := func(ttft time.Duration, atOnce int, pace time.Duration) Timing {
		chunks := []time.Duration{ttft}
		for i := 1; i < 40; i++ {
			gap := pace
			if i < atOnce {
				gap = 20 * time.Microsecond
			}
			chunks = append(chunks, chunks[i-1]+gap)
		}
		return Timing{FirstToken: Some(ttft), Chunks: chunks, End: Some(chunks[39])}
	}
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		timing Timing
		want   bool
	}{
		"even":                           {stream(100*ms, 1, 20*ms), false},
		"a first few tokens at once":     {stream(100*ms, 4, 20*ms), false},
		"a toy model":                    {stream(20*ms, 1, ms/5), false},
		"held to its end":                {stream(900*ms, 40, 0), true},
		"held until a buffer had filled": {stream(500*ms, 20, 20*ms), true},
	} {
		row := Row{Time: test.timing, Reply: Reply{Outcome: OK, Usage: Usage{Output: Some[int64](40)}}}
		if got := row.Time.Buffered(); got != test.want || row.TPOT().Valid == test.want {
			t.Errorf("%s: buffered is %v with a TPOT of %v, want %v", name, got, row.TPOT(), test.want)
		}
	}
}
