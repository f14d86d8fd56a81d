package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/trials"
)

const (
	// meanTolerance is how far the mean lengths or the rates of unpaired runs may differ, and still be equal work.
	meanTolerance = 0.05
	// widestChance bounds what chance may add to that. Beyond it the runs are too small to show equal work.
	widestChance = 0.25
	// tailFactor is how far their long lengths may differ.
	tailFactor = 1.5
	// failureTolerance is how far their shares of failed requests may differ, if that is more than one request.
	failureTolerance = 0.02
)

// checkUnpaired holds two runs against each other as wholes. Another tool's results do not say which prompt each
// request had, so their work is equal if they drew lengths from one distribution, at one load.
func (c *workCheck) checkUnpaired() {
	c.own.run.Unpaired = true
	c.checkOfferedLoad()
	own := c.own.successes()
	theirs := c.baseline.successes()
	if len(own) == 0 || len(theirs) == 0 {
		c.differf("no request succeeded on one of %s", c.both)
		return
	}
	if slices.ContainsFunc(slices.Concat(own, theirs), func(r *request) bool { return !r.counted }) {
		c.differf("some requests lack token counts on one of %s, so equal work cannot be shown", c.both)
	}
	oneRequest := 1 / float64(min(c.own.run.Requests, c.baseline.run.Requests))
	if math.Abs(c.own.failedShare()-c.baseline.failedShare()) > max(failureTolerance, 1.01*oneRequest) {
		c.differf("%s failed %d of %d and %d of %d requests, so their percentiles cover different requests",
			c.both, c.own.run.Failed, c.own.run.Requests, c.baseline.run.Failed, c.baseline.run.Requests)
	}

	input := func(r *request) int64 { return r.input }
	if difference := compareLengths(lengthsOf(own, input), lengthsOf(theirs, input)); difference != "" {
		c.differf("the prompts of %s have %s", c.both, difference)
	}
	output := func(r *request) int64 { return r.output }
	if difference := compareLengths(lengthsOf(own, output), lengthsOf(theirs, output)); difference != "" {
		c.own.differ(c.reachOfReplyLengths(), "the replies of "+c.both+" have "+difference)
	}
}

func (s *Side) successes() (all []*request) {
	for i := range s.requests {
		if s.requests[i].succeeded {
			all = append(all, &s.requests[i])
		}
	}
	return all
}

func (s *Side) failedShare() float64 { return float64(s.run.Failed) / float64(max(1, s.run.Requests)) }

// checkOfferedLoad wants the same load, where at least one side is another tool's. If their names for it cannot be set
// against each other, their rates of arrival must agree.
func (c *workCheck) checkOfferedLoad() {
	own := strings.TrimSuffix(c.own.load, ",causal")
	theirs := strings.TrimSuffix(c.baseline.load, ",causal")
	isNamed := func(load string) bool {
		return slices.Contains([]string{"rate", "concurrency", "burst"}, trials.Kind(load))
	}
	if isNamed(own) && isNamed(theirs) {
		if own != theirs {
			c.differf("%s ran at %s and %s", c.both, own, theirs)
		}
		return
	}
	ownRate := c.own.arrivalRate()
	theirRate := c.baseline.arrivalRate()
	switch {
	case ownRate == 0 || theirRate == 0:
		c.differf("the load of one of %s is not known, so equal work cannot be shown", c.both)
	case math.Abs(ownRate/theirRate-1) > meanTolerance:
		c.differf("%s were sent %.3g and %.3g requests a second", c.both, ownRate, theirRate)
	}
}

// arrivalRate returns the requests a second of the first round, or 0 if they have no times.
func (s *Side) arrivalRate() float64 {
	last := 0
	for last+1 < len(s.requests) && s.requests[last+1].key.round == s.requests[0].key.round {
		last++
	}
	if last == 0 || s.requests[last].sent == s.requests[0].sent {
		return 0
	}
	return float64(last) / time.Duration(s.requests[last].sent-s.requests[0].sent).Seconds()
}

// lengths describes the prompts or the replies of one side, in tokens.
type lengths struct {
	// noise is the standard error of the mean.
	mean, noise float64
	p90         int64
}

func lengthsOf(requests []*request, length func(*request) int64) lengths {
	var all []int64
	var sum, squares float64
	for _, r := range requests {
		n := length(r)
		all = append(all, n)
		sum += float64(n)
		squares += float64(n) * float64(n)
	}
	count := float64(len(all))
	mean := sum / count
	variance := max(0, squares/count-mean*mean)
	return lengths{mean: mean, noise: math.Sqrt(variance / count), p90: percentile.Of(all, 90)}
}

// compareLengths says how two sides' lengths differ, or returns "" if they may be draws of one distribution. The
// intervals of the measures already allow for such chance.
func compareLengths(own, theirs lengths) string {
	const standardErrors = 2
	chance := min(standardErrors*math.Hypot(own.noise, theirs.noise), widestChance*theirs.mean)
	switch {
	case math.Abs(own.mean-theirs.mean) > max(meanTolerance*theirs.mean, chance):
		return fmt.Sprintf("means of %.0f and %.0f tokens", own.mean, theirs.mean)
	case float64(max(own.p90, theirs.p90)) > tailFactor*float64(min(own.p90, theirs.p90)):
		return fmt.Sprintf("%d and %d tokens at p90", own.p90, theirs.p90)
	default:
		return ""
	}
}
