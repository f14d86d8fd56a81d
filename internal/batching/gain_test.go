package batching

import (
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

func TestTheGainOfACacheThatWasOff(t *testing.T) {
	// Every prompt begins with the same 150 tokens, and none was cached.
	rows := waves(30, 1)
	for i := range rows {
		usage := &rows[i].Reply.Usage
		usage.Cached = traces.Some[int64](0)
		rows[i].Request.Prefix = traces.Prefix{
			Hashes: []uint64{1, uint64(100 + i)}, Unit: traces.Tokens, BlockSize: 150, Length: usage.Input.Value,
		}
	}
	m := Fit(Evidence{Loads: []Load{loadOf(t, rows)}})
	if !m.Limits.NoReuse {
		t.Error("the cache is taken to be on")
	}
	// The mean TTFT is 40 ms, and all requests but the first would save 15 ms.
	gain, _ := m.Gain(Change{ReusesAll: true}, MeanTTFT)
	wantNear(t, "the gain", gain, 29.0/30*15/40, 0.15)
}

func TestNoGainIsGivenByAPoorFit(t *testing.T) {
	// The engine becomes three times slower halfway, which no costs explain.
	rows := waves(15, 1)
	for _, row := range waves(15, 1) {
		row.ID += "-slow"
		row.Time = traces.Timing{
			Clock:      traces.RelativeClock,
			Sent:       int64(time.Minute) + 3*row.Time.Sent,
			FirstToken: traces.Some(3 * row.Time.FirstToken.Value),
			End:        traces.Some(3 * row.Time.End.Value),
		}
		rows = append(rows, row)
	}
	m := Fit(Evidence{Loads: []Load{loadOf(t, rows[:15]), loadOf(t, rows[15:])}})
	if gain, ok := m.Gain(Change{BatchTokens: 64}, TailGap); ok {
		t.Errorf("got a gain of %v", gain)
	}
}
