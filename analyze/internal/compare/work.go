package compare

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/trials"
)

// scope is the measures that some unequal work bears on. Each scope takes in the ones before it.
type scope uint8

const (
	noMeasures scope = iota
	// replyLengthMeasures is the measures that grow with a reply's length.
	replyLengthMeasures
	allMeasures
	// beyondAnyWork is wider than any unequal work, so a metric that it invalidates always gets a verdict.
	beyondAnyWork
)

// differ records a way in which the side's work was unequal, and the measures that this invalidates.
func (s *Side) differ(invalidates scope, difference string) {
	s.invalidated = max(s.invalidated, invalidates)
	s.run.Unequal = append(s.run.Unequal, difference)
}

// checkWork holds the work of each complete side against that of the first, which is the baseline.
func checkWork(sides []*Side) {
	if len(sides) < 2 {
		return
	}
	for _, s := range sides[1:] {
		check := workCheck{own: s, baseline: sides[0], both: s.run.Name + " and " + sides[0].run.Name}
		check.run()
	}
	for _, s := range sides {
		s.checkSchedule()
		s.atAnyLoad(s.checkCuts)
		s.checkShortfalls()
	}
}

// atAnyLoad runs a check whose differences are not the effect of an overload, and so bear on the side's capacity too.
func (s *Side) atAnyLoad(check func()) {
	before := len(s.run.Unequal)
	check()
	if len(s.run.Unequal) > before && s.run.otherWork == "" {
		s.run.otherWork = s.run.Unequal[before]
	}
}

// checkCuts wants no prompt cut. Counts that agree prove nothing if both engines cut to the same length.
func (s *Side) checkCuts() {
	if s.cut.Cut > 0 {
		s.differ(
			allMeasures,
			fmt.Sprintf("%s cut %d of %d prompts to %d tokens or fewer, and so did less than was asked",
				s.run.Name, s.cut.Cut, s.cut.Counted, s.cut.Ceiling),
		)
	}
}

// checkSchedule allows two requests, or a twentieth of them, to have left late.
func (s *Side) checkSchedule() {
	late := 0
	for i := range s.requests {
		if s.requests[i].late {
			late++
		}
	}
	if late > max(2, len(s.requests)/20) {
		s.differ(allMeasures, fmt.Sprintf(
			"the requests to %s were not sent on schedule: %d of %d were sent more than %v late",
			s.run.Name, late, len(s.requests), trials.TooLate))
	}
}

// workCheck holds one side's work against the baseline's, and records each difference on that side.
type workCheck struct {
	own, baseline *Side
	// both names the two sides for a message.
	both string
}

func (c *workCheck) run() {
	pairs := slices.Collect(c.own.pairsWith(c.baseline))
	if len(pairs) == 0 && c.own.tool+c.baseline.tool != "" {
		c.own.atAnyLoad(c.checkUnpaired)
		return
	}
	if len(pairs) == 0 {
		c.own.atAnyLoad(func() { c.differf("%s have no request in common; compare replays of one trace", c.both) })
		return
	}
	c.checkRequests(len(pairs))
	c.own.atAnyLoad(c.checkSettings)
	c.own.atAnyLoad(c.checkRefusedWork)
	c.checkOutcomes(pairs)

	succeeded := slices.DeleteFunc(pairs, func(p pair) bool { return !p.own.succeeded || !p.other.succeeded })
	if len(succeeded) == 0 {
		c.differf("no request succeeded on both %s", c.both)
		return
	}
	// A made-up prompt is made to have its length with the template.
	if !c.own.synthetic && !c.baseline.synthetic {
		c.own.run.TemplateOffset = templateOffset(succeeded)
	}
	c.own.atAnyLoad(func() {
		c.checkInput(succeeded)
		c.checkTruncation(succeeded)
		c.checkOutput(succeeded)
	})
	c.checkCached(succeeded)
}

// differf records a difference that invalidates all measures.
func (c *workCheck) differf(format string, args ...any) {
	c.own.differ(allMeasures, fmt.Sprintf(format, args...))
}

// checkRequests wants the same requests in each round, though the number of rounds may differ.
func (c *workCheck) checkRequests(paired int) {
	own := c.own.requestsPerRound()
	theirs := c.baseline.requestsPerRound()
	if own == theirs && paired == len(c.own.requests) && c.baseline.allPairedWith(c.own) {
		return
	}
	same := min(paired/len(c.own.rounds), theirs)
	c.differf("%s have %d and %d requests, of which %d are the same", c.both, own, theirs, same)
}

func (c *workCheck) checkSettings() {
	if c.own.tool+c.baseline.tool != "" {
		c.checkOfferedLoad()
		return
	}
	if c.own.load != c.baseline.load {
		c.differf("%s ran at %s and %s", c.both, c.own.load, c.baseline.load)
	}
	if c.own.run.Replay == nil || c.baseline.run.Replay == nil {
		return
	}
	own := c.own.run.Replay.Settings
	theirs := c.baseline.run.Replay.Settings
	if own.Cache != theirs.Cache {
		c.differf("%s ran with --cache %s and %s", c.both, own.Cache, theirs.Cache)
	}
	if own.Replies != theirs.Replies {
		c.differf("%s ran with --replies %s and %s", c.both, own.Replies, theirs.Replies)
	}
	if own.Prime != theirs.Prime {
		c.differf("only one of %s ran with --prime", c.both)
	}
}

// checkOutcomes wants the same requests to have succeeded, with the engines' own token counts.
func (c *workCheck) checkOutcomes(pairs []pair) {
	oneSucceeded := 0
	uncounted := 0
	for _, p := range pairs {
		if p.own.succeeded != p.other.succeeded {
			oneSucceeded++
		} else if p.own.succeeded && (!p.own.counted || !p.other.counted) {
			uncounted++
		}
	}
	if oneSucceeded > 0 {
		c.differf("%d of %d requests succeeded on only one of %s, so their percentiles cover different requests",
			oneSucceeded, len(pairs), c.both)
	}
	if uncounted > 0 {
		c.differf("%d of %d requests lack the engine's own token counts on one of %s, so equal work cannot be shown",
			uncounted, len(pairs), c.both)
	}
}
