package serving

import (
	"fmt"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

const (
	// minRepeats is how many requests must show a fault.
	minRepeats = 4
	// minLostShare is the share of all the input that must have been computed needlessly.
	minLostShare = 0.15
	// minReuse is the fewest tokens whose hit or miss tells anything of a cache.
	minReuse = 2 * summary.UnseenSharing
)

// reuse is what a request could have found in a cache.
type reuse struct {
	// settled is set if the last request to use that prefix had ended, in the same round.
	// Until then an engine may not have it to give.
	settled bool
	// lastUser is the id of that request.
	lastUser string
	// since is the tokens of other prompts that were used since then, and needed the size of cache that holds it.
	since, needed int64
}

// reuseTracker follows an unbounded cache through the rows. The zero value is ready to use.
type reuseTracker struct {
	cache link.Cache
	// users has an entry for each row that the cache took.
	users []cacheUser
}

type cacheUser struct {
	id         string
	round, end int64
	succeeded  bool
}

// add returns the tokens of a row that the cache held, and how it came to hold them.
func (t *reuseTracker) add(row *traces.Row) (traces.Optional[int64], reuse) {
	reusable := t.cache.Add(row)
	match := t.cache.Latest()
	if !match.Hashed {
		return reusable, reuse{}
	}
	own := cacheUser{row.ID, row.Trial.Round.Value, flightOf(row).End, row.Succeeded()}
	if stream := row.Time.Stream(); stream.Chunks > 0 {
		// A client can send its next turn before the stream is seen to close.
		own.end = row.Time.Sent + int64(stream.Last)
	}
	t.users = append(t.users, own)
	if match.Blocks == 0 {
		return reusable, reuse{}
	}
	last := t.users[match.LastUser]
	hadEnded := last.round == own.round && last.succeeded && last.end <= row.Time.Sent
	return reusable, reuse{
		settled:  hadEnded && row.Time.Clock != traces.NoClock,
		lastUser: last.id,
		since:    match.Since,
		needed:   match.Needed,
	}
}

// testsCache reports whether a request shows what the engine's cache keeps.
func (r *Request) testsCache() bool {
	return r.Succeeded && r.reuse.settled && r.Cached.Valid && r.Reusable.Value >= minReuse
}

// missed returns the tokens that an unbounded cache held of the prompt, and the engine's surely did not.
func (r *Request) missed() int64 {
	return max(0, r.Reusable.Value-r.Cached.Value-summary.UnseenSharing)
}

// recomputed is the tokens that requests computed, and need not have.
type recomputed map[*Request]int64

func (lost recomputed) total() (tokens int64) {
	for _, own := range lost {
		tokens += own
	}
	return tokens
}

// totalInput sums the prompts of the requests that succeeded.
func (run *Run) totalInput() (tokens int64) {
	for _, r := range run.Requests {
		if r.Succeeded {
			tokens += r.Input
		}
	}
	return tokens
}

// matters reports whether enough requests lost enough of the input.
func (j *judge) matters(lost recomputed) bool {
	return len(lost) >= minRepeats && float64(lost.total()) >= minLostShare*float64(j.Run.totalInput())
}

// cutsSpoilCache reports whether enough prompts were cut to explain the misses, since a cut moves a prompt's start.
func (j *judge) cutsSpoilCache() bool { return 10*j.cut.Cut > j.cut.Counted }

// priceRecomputing returns a finding with the cost of some tokens, and the gain of not computing them.
func (j *judge) priceRecomputing(lost recomputed) *Finding {
	f := &Finding{GainOf: NoMeasure, Weight: float64(lost.total()) / float64(max(1, j.Run.totalInput()))}
	if len(j.streamed) == 0 {
		return f
	}
	for _, r := range j.streamed {
		share := min(1, float64(lost[r])/float64(max(1, r.Computed)))
		f.Cost += int64(share * float64(r.Prefill))
	}
	f.GainOf = MeanTTFT
	f.MaxGain = j.boundTTFTGain(func(r *Request) int64 {
		// An engine also keeps the reply before, and what hashes are too coarse to see.
		return r.Computed - max(lost[r], r.missed()) - r.lastReply - 2*summary.UnseenSharing
	})
	// Needless work also keeps others waiting, in proportion.
	var prefilling int64
	for _, r := range j.streamed {
		prefilling += r.Prefill
	}
	waiting := float64(j.Run.queuedTime()) * float64(prefilling) / float64(max(1, prefilling+j.Run.decodingTime()))
	f.Weight = (float64(f.Cost) + waiting*float64(f.Cost)/float64(max(1, prefilling))) / float64(max(1, j.totalTime))
	return f
}

// boundTTFTGain returns the share of mean TTFT that would go if no request waited, and each computed only the tokens
// that it is left with, as fast as the quickest tenth of the prompts were computed.
func (j *judge) boundTTFTGain(left func(*Request) int64) float64 {
	var perToken []float64
	for _, r := range j.streamed {
		if r.mayCompute() > 0 {
			perToken = append(perToken, float64(r.Prefill)/float64(r.mayCompute()))
		}
	}
	quickest := percentile.Of(perToken, 10)
	var floor float64
	for _, r := range j.streamed {
		// A first token takes at least a step.
		floor += min(float64(r.Prefill), max(float64(j.Run.usualGap)/2, quickest*float64(left(r))))
	}
	return max(0, 1-j.Run.shareOfTTFT(int64(floor)))
}

// decodingTime returns how long any request was decoding.
func (run *Run) decodingTime() int64 {
	return timeline.Total(timesIn(run.Streamed(), (*Request).decoding))
}

// describeLoss says how much of the input was computed again.
func (j *judge) describeLoss(lost recomputed) string {
	return fmt.Sprintf("%d tokens, or %.0f%% of the input", lost.total(), percentOf(lost.total(), j.Run.totalInput()))
}
