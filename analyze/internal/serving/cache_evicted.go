package serving

import (
	"fmt"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/percentile"
)

func init() { register("cache_evicted", findCacheEvicted) }

func findCacheEvicted(j *judge) *Finding {
	lost, held := j.findEvicted()
	if !j.matters(lost) || j.cutsSpoilCache() || j.lostToAttribution != nil {
		return nil
	}
	var needed []int64
	for r := range lost {
		needed = append(needed, r.reuse.needed)
	}
	// Replies take room too, and so do the requests in flight, which an engine cannot evict.
	withReplies := 1 + float64(j.Run.totalOutput())/float64(max(1, j.Run.totalInput()-j.Run.totalReusable()))
	enough := roundUp(int64(1.25*withReplies*float64(percentile.Of(needed, 95))), 1024)

	f := j.priceRecomputing(lost)
	f.Title = "Prompts are evicted from the prefix cache before they are reused"
	f.Evidence = fmt.Sprintf("%d requests recomputed %s. %s A cache of %d tokens would be enough.",
		len(lost), j.describeLoss(lost), held, enough)
	f.fix.ReusesAll = true
	f.Changes = j.changes("cache_evicted", engine.Need{Current: valueOf(j.Setup.KVTokens), Wanted: enough})
	f.Advice = adviseChanges(f.Changes, j.advice("cache_evicted",
		"Give the KV cache more memory or a smaller data type, or offload it to host memory."))
	return f
}

// findEvicted returns the misses that the size of the cache explains, and says what shows its size.
func (j *judge) findEvicted() (lost recomputed, held string) {
	if evidence, _ := j.showCacheOff(); evidence != "" {
		return nil, ""
	}
	var hits []int64
	var misses []*Request
	for _, r := range j.Run.Requests {
		switch {
		case !r.testsCache():
		case r.missed() >= max(minReuse/2, r.Reusable.Value/5):
			misses = append(misses, r)
		case r.missed() < minReuse/2:
			hits = append(hits, r.reuse.needed)
		}
	}
	if len(hits)+len(misses) == 0 {
		return j.findEvictedByMetrics()
	}
	isEvicted, held := j.evictionTest(hits)
	lost = recomputed{}
	for _, r := range misses {
		if isEvicted(r) {
			lost[r] = r.missed()
		}
	}
	// Misses that strike recent prompts as well have another cause, such as a balancer that scatters sessions.
	if 5*len(lost) < 4*len(misses) {
		return nil, ""
	}
	return lost, held
}

// evictionTest returns what tells that a prompt no longer fitted in the cache, and the grounds for it. hits has the
// sizes of cache that the requests which hit needed.
func (j *judge) evictionTest(hits []int64) (isEvicted func(*Request) bool, held string) {
	capacity := valueOf(j.Setup.KVTokens)
	cameAfterOthers := func(r *Request) bool { return r.reuse.since > 0 }
	switch {
	case j.Kind.CachesOnlyInSlots(j.Deployment):
		return cameAfterOthers, "The engine keeps only one prompt in each slot."
	case capacity > 0:
		return func(r *Request) bool { return r.outgrew(capacity) }, fmt.Sprintf(
			"The KV cache holds %d tokens.",
			capacity,
		)
	case len(hits) >= minRepeats:
		// What fits also depends on the replies and on the requests in flight, so a few hits reach further.
		reach := percentile.Of(hits, 75)
		return func(r *Request) bool { return r.reuse.needed > reach },
			fmt.Sprintf("The cache kept roughly the most recent %d tokens, and little that was older.", reach)
	default:
		return cameAfterOthers, "Almost no prompt was still cached if other requests came before its next turn. " +
			"A load balancer that scatters sessions would look the same."
	}
}

// outgrew reports whether a request's earlier prefix had left a cache of some size. Its own count leaves out the
// replies, which take room too.
func (r *Request) outgrew(capacity int64) bool { return 10*r.reuse.needed > 7*capacity }

// findEvictedByMetrics serves an engine that counts its hits only for all requests together. It shares what is missing
// from that count among the requests that outgrew the cache.
func (j *judge) findEvictedByMetrics() (lost recomputed, held string) {
	capacity := valueOf(j.Setup.KVTokens)
	hitShare := j.metrics.PrefixHitShare
	if capacity == 0 || hitShare == nil {
		return nil, ""
	}
	lost = recomputed{}
	missing := -*hitShare * float64(j.Run.totalInput())
	for _, r := range j.Run.Requests {
		if !r.Succeeded || !r.reuse.settled {
			continue
		}
		missing += float64(r.missed())
		if r.Reusable.Value >= minReuse && r.outgrew(capacity) {
			lost[r] = r.missed()
		}
	}
	share := min(1, max(0, missing)/float64(max(1, lost.total())))
	for r, tokens := range lost {
		lost[r] = int64(share * float64(tokens))
	}
	return lost, fmt.Sprintf("That is an estimate from the engine's metrics. The KV cache holds %d tokens.", capacity)
}

func (run *Run) totalOutput() (tokens int64) {
	for _, r := range run.Requests {
		tokens += r.Output
	}
	return tokens
}

func (run *Run) totalReusable() (tokens int64) {
	for _, r := range run.Requests {
		if r.Succeeded {
			tokens += r.Reusable.Value
		}
	}
	return tokens
}
