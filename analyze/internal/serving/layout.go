package serving

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/trials"
)

// layoutTolerance is how far the length of a run that was laid out may be from what its load tool says.
const layoutTolerance = 0.2

// layOut gives send times to requests that have none. With so many clients, each sent its next request when its last
// had ended. Under any other load, or if that does not give the tool's own duration, nothing shows which requests met,
// and so none can be explained.
func (run *Run) layOut(load string, duration time.Duration) {
	kind := trials.Kind(load)
	if (kind == "concurrency" || kind == "burst") && !strings.Contains(load, ",") && duration > 0 {
		clients := make([]int64, max(1, min(int(trials.Level(load)), len(run.Requests))))
		for _, r := range run.Requests {
			next := slices.Index(clients, slices.Min(clients))
			r.End += clients[next] - r.Sent
			r.Sent = clients[next]
			clients[next] = r.End
		}
		if math.Abs(float64(slices.Max(clients))/float64(duration)-1) <= layoutTolerance {
			run.Caveat = fmt.Sprintf("the requests have no send times, so reprise assumes that they were sent in order, "+
				"each as soon as one of %d clients became free", len(clients))
			return
		}
	}
	for _, r := range run.Requests {
		if r.HasChunks() {
			run.Caveat = "the requests have no send times, so waiting cannot be told from prefill, " +
				"and no request is explained; `reprise inspect` shows their latencies"
		}
		r.chunks = storedChunks{}
	}
}
