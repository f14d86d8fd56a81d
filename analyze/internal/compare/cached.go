package compare

import (
	"math"

	"github.com/reprise/reprise/analyze/internal/summary"
)

// checkCached wants a replay to find about as much in the cache as its capture did. One that finds far less computes
// prompts that production did not, as when a router scatters its sessions. Between replays, or in a replay's favour,
// cache hits are a merit of the engine.
func (c *workCheck) checkCached(pairs []pair) {
	if (c.own.run.Replay == nil) == (c.baseline.run.Replay == nil) {
		return
	}
	var own, other cacheUse
	for _, p := range pairs {
		if !math.IsNaN(p.own.cached) && !math.IsNaN(p.other.cached) {
			own.add(p.own)
			other.add(p.other)
		}
	}
	capture, replay := other, own
	if c.own.run.Replay == nil {
		capture, replay = own, other
	}
	if capture.input == 0 || replay.input == 0 {
		return
	}
	// No engine can reuse a reply that it did not generate itself, so that loss is the same in every replay.
	reachable := (capture.cached - capture.earlierReplies) / capture.input
	if reachable-replay.cached/replay.input > summary.FarCachedShare {
		c.differf("%s had %.0f%% and %.0f%% of their input cached, so the replay computed far more; %s",
			c.both, 100*own.cached/own.input, 100*other.cached/other.input, summary.LostCacheAdvice)
	}
}

// cacheUse sums the tokens of requests, which it must be given in their order.
type cacheUse struct {
	input, cached float64
	// earlierReplies is the input that was the reply to the request before, in the same session.
	earlierReplies float64
	// latestOutput has the length of each session's latest reply.
	latestOutput map[int32]int64
}

func (u *cacheUse) add(r *request) {
	if u.latestOutput == nil {
		u.latestOutput = map[int32]int64{}
	}
	u.input += float64(r.input)
	u.cached += r.cached
	u.earlierReplies += float64(u.latestOutput[r.session])
	u.latestOutput[r.session] = r.output
}
