// Package join ties a run's requests to the steps of a profile.
//
// [Align] first finds how the run's clock relates to the profile's, from the rhythm in which tokens arrive.
// [AlignSends] does so for a profile without a GPU. [Place] then works out which request was in which step, and the
// [Schedules] that it returns cut each request's latency into parts. Times are nanoseconds.
package join

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/percentile"
)

// MaxSkew is the most by which the two clocks may disagree.
const MaxSkew = 60_000_000_000

// The first three of these describe a server that delivers promptly. A slower one has them scaled up.
const (
	// maxDelivery is how long after its step a token may arrive, for the clocks to count as one.
	maxDelivery = 3_000_000
	// burstGap is the least time between the chunks of one step and those of the next.
	burstGap = 500_000
	// jitter is how much the arrival of a step's first chunk varies.
	jitter = 300_000
	// decisive is a log-likelihood that chance does not reach among all the offsets that are tried.
	decisive = 20
)

// Clock is how a run's clock relates to a profile's.
type Clock struct {
	// Skew is how far the run's clock is ahead. It is 0 if the clocks are taken to agree.
	Skew int64
	// Lag is how soon after a step, at the quickest, its tokens arrive once Skew is taken off.
	Lag int64
	// Error is how far Skew may be off. It is the spread of the arrivals plus the lag, which may be skew too.
	Error int64
	// Slack is how much more the arrivals vary than those of a server that delivers promptly.
	Slack int64
}

// Align matches the ends of steps, which must be in order, with the arrivals of chunks, which it sorts.
// Both are on the profile's clock as far as the epochs tell.
//
// A busy API server delivers later and less evenly. So unless a prompt server on the same clock fits, Align doubles
// the time that it allows for delivery while that fits better, up to the length of a step.
func Align(ends, chunks []int64) (Clock, error) {
	if len(ends) < 2 {
		return Clock{}, errors.New("the profile has only one step")
	}
	clock, bestFit, err := newRhythm(ends, chunks, 1).match()
	if err == nil && clock.Skew == 0 {
		return clock, nil
	}
	step := moments(ends).medianGap()
	for scale := int64(2); scale*maxDelivery <= step; scale *= 2 {
		slower, fit, failure := newRhythm(ends, chunks, scale).match()
		if err == nil && (failure != nil || fit <= bestFit) {
			break
		}
		if failure == nil {
			clock, bestFit, err = slower, fit, nil
		}
	}
	return clock, err
}

// match returns the clock under which the bursts follow the steps, and its log-likelihood against chance.
func (r rhythm) match() (clock Clock, fit float64, err error) {
	found := r.candidates()
	if len(found) == 0 || found[0].fit < decisive {
		if r.scale == 1 && r.followsByEpochs() {
			return Clock{Error: maxDelivery}, 0, nil
		}
		return Clock{}, 0, errors.New("the run's tokens do not arrive in the rhythm of the profile's steps, " +
			"even if the clocks differ by up to a minute; is it the right run?")
	}
	offset, err := r.chooseOffset(found)
	if err != nil {
		return Clock{}, 0, err
	}
	clock = r.clockAt(offset)
	clock.Slack = r.jitter() - jitter
	return clock, found[0].fit, nil
}

// sameClock reports whether an offset is no more than the delivery of tokens explains.
func sameClock(offset, delivery int64) bool { return -jitter <= offset && offset <= delivery }

// candidate is an offset by which bursts may follow steps.
type candidate struct {
	offset int64
	// fit is the offset's log-likelihood against chance.
	fit float64
}

// chooseOffset picks one of the candidates, of which the best must be first. Even steps fit just as well one step
// later, so among those that fit about as well as the best, it takes the smallest that agrees with the epochs.
// If none does, they must agree with the best.
func (r rhythm) chooseOffset(found []candidate) (int64, error) {
	best := found[0]
	var rivals []int64
	for _, c := range found {
		if c.fit >= best.fit-decisive/2 {
			rivals = append(rivals, c.offset)
		}
	}
	slices.SortStableFunc(rivals, func(a, b int64) int { return cmp.Compare(abs(a), abs(b)) })
	for _, offset := range rivals {
		if sameClock(offset, r.maxDelivery()) {
			return offset, nil
		}
	}
	for _, offset := range rivals {
		if abs(offset-best.offset) > r.maxDelivery() {
			return 0, errors.New(
				"either the profile is of another run, " +
					"or the two clocks disagree and the steps are so regular that several offsets fit")
		}
	}
	return best.offset, nil
}

// rhythm holds the two series that are to be matched.
type rhythm struct {
	// ends holds the ends of two or more steps.
	ends moments
	// bursts holds the first arrival of each burst of tokens.
	bursts moments
	// scale is how many times longer delivery may take than on a prompt server.
	scale int64
}

// newRhythm takes the arrivals of chunks, which it sorts.
func newRhythm(ends moments, chunks []int64, scale int64) rhythm {
	return rhythm{ends: ends, bursts: burstsOf(chunks, scale*burstGap), scale: scale}
}

func (r rhythm) jitter() int64 { return r.scale * jitter }

func (r rhythm) maxDelivery() int64 { return r.scale * maxDelivery }

// during returns the bursts that the steps could have given, at an offset.
func (r rhythm) during(offset int64) moments {
	return r.bursts.within(r.ends[0]+offset-r.jitter(), r.ends[len(r.ends)-1]+offset+r.jitter())
}

// fit returns the log-likelihood, against chance, that a sample of up to n bursts follow steps by offset.
func (r rhythm) fit(offset int64, n int) (sum float64) {
	const (
		// strayShare is the share of bursts that may come at any time, since some tokens are late.
		strayShare = 0.2
		// maxOdds keeps any one burst from deciding.
		maxOdds = 30
	)
	for _, burst := range r.during(offset).sample(n) {
		after, between := r.ends.nearest(burst - offset)
		// By chance, a burst is anywhere between two ends. Otherwise it has a Laplace distribution around one.
		peakOdds := min(maxOdds, (1-strayShare)*float64(between)/float64(2*r.jitter()))
		sum += math.Log(strayShare + peakOdds*math.Exp(-math.Abs(float64(after))/float64(r.jitter())))
	}
	return sum
}

// candidates returns the offsets that may fit, the best first. It pairs a few steps with every burst in reach,
// and tries each offset on a small sample. The best, and all that agree with the epochs, then get a large one.
func (r rhythm) candidates() []candidate {
	const (
		anchors     = 15
		quickSample = 24
		finalists   = 300
		fullSample  = 4096
	)
	var near, far []candidate
	for _, anchor := range r.ends.sample(anchors) {
		for _, burst := range r.bursts.within(anchor-MaxSkew, anchor+MaxSkew) {
			offset := burst - anchor
			c := candidate{offset: offset, fit: r.fit(offset, quickSample)}
			if sameClock(offset, r.maxDelivery()) {
				near = append(near, c)
			} else if c.fit > 0 {
				far = append(far, c)
			}
		}
	}
	bestFirst := func(a, b candidate) int { return cmp.Compare(b.fit, a.fit) }
	slices.SortStableFunc(far, bestFirst)
	best := slices.Concat(far[:min(finalists, len(far))], near)
	for i := range best {
		best[i].fit = r.fit(best[i].offset, fullSample)
	}
	slices.SortStableFunc(best, bestFirst)
	return best
}

// followsByEpochs reports whether nine bursts in ten come soon after some step, if the epochs are right.
// It serves steps that are too quick for their rhythm to show through the jitter.
func (r rhythm) followsByEpochs() bool {
	bursts := r.during(0)
	following := 0
	for _, burst := range bursts {
		if len(r.ends.within(burst-maxDelivery, burst+jitter)) > 0 {
			following++
		}
	}
	return following > 0 && 10*following >= 9*len(bursts)
}

// clockAt measures how long after their steps the bursts arrive, once they are paired by an offset that fits.
func (r rhythm) clockAt(offset int64) Clock {
	var lags []int64
	for _, burst := range r.during(offset) {
		after, _ := r.ends.nearest(burst - offset)
		if abs(after) <= r.maxDelivery() {
			lags = append(lags, offset+after)
		}
	}
	slices.Sort(lags)
	quick := percentile.OfSorted(lags, 5)
	// The slowest twentieth is left out, and at least one, so that no single stray sets the error.
	last := len(lags) - 1
	slow := lags[last-percentile.Rank(last, 5)]
	switch {
	case !sameClock(offset, r.maxDelivery()):
		return Clock{Skew: quick, Error: slow - quick}
	case quick > r.ends.medianGap() && r.followsByEpochs():
		// A lag of more than a step cannot be told from one that is a step shorter.
		return Clock{Error: maxDelivery}
	default:
		return Clock{Lag: quick, Error: slow - min(0, quick)}
	}
}
