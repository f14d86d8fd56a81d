package analyze

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// conditionsOf returns the conditions of each round of a trial that recorded them.
func conditionsOf(trace *traces.Trace) []traces.Conditions {
	all := []traces.Conditions{}
	for _, manifest := range trace.Manifests() {
		if manifest.Conditions != nil {
			all = append(all, *manifest.Conditions)
		}
	}
	return all
}

// otherCPUs returns the mean number of CPUs that other programs used while requests were in flight, or nil if no round
// recorded that.
func otherCPUs(rounds []traces.Conditions) *float64 {
	var others, busy time.Duration
	for _, round := range rounds {
		if round.Machine != nil {
			others += round.Machine.Others
			busy += round.Machine.Busy
		}
	}
	if busy <= 0 {
		return nil
	}
	return new(float64(others) / float64(busy))
}
