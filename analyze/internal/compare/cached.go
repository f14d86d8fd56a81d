package compare

import (
	"math"

	"github.com/reprise/reprise/analyze/internal/summary"
)

// checkCached wants a replay to find about as much in the cache as its capture did. One that finds far less computes
// prompts that production did not, as when a router scatters its sessions. Between replays, or in a replay's favour,
// cache hits are a merit of the engine.
func (c *workCheck) checkCached(pairs []pair) {
	var ownCached, ownInput, otherCached, otherInput float64
	for _, p := range pairs {
		if !math.IsNaN(p.own.cached) && !math.IsNaN(p.other.cached) {
			ownCached += p.own.cached
			ownInput += float64(p.own.input)
			otherCached += p.other.cached
			otherInput += float64(p.other.input)
		}
	}
	ownIsCapture := c.own.run.Replay == nil
	if ownIsCapture == (c.baseline.run.Replay == nil) || ownInput == 0 || otherInput == 0 {
		return
	}
	own := ownCached / ownInput
	other := otherCached / otherInput
	lost := other - own
	if ownIsCapture {
		lost = own - other
	}
	if lost > summary.FarCachedShare {
		c.differf("%s had %.0f%% and %.0f%% of their input cached, so the replay computed far more; %s",
			c.both, 100*own, 100*other, summary.LostCacheAdvice)
	}
}
