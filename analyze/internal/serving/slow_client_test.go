package serving

import (
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

func TestASlowClientsPausesAreNotStalls(t *testing.T) {
	for slow, want := range map[bool]int64{false: 190 * ms, true: 0} {
		// Its long gap coincides with the other's prefill.
		row := &traces.Row{Time: traces.Timing{SlowClient: slow}, Reply: traces.Reply{Outcome: traces.OK}}
		for _, at := range []time.Duration{100, 110, 120, 130, 330, 340, 350} {
			row.Time.Chunks = append(row.Time.Chunks, at*time.Millisecond)
		}
		paused := newRequest(row, new(Run).storeChunks(row), traces.Optional[int64]{})
		estimated(paused, request(130, 325))
		if paused.Stalls.Total != want {
			t.Errorf("with a slow client %v: got %d ns of stalls, want %d", slow, paused.Stalls.Total, want)
		}
	}
}
