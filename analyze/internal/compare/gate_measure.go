package compare

import (
	"cmp"
	"fmt"
	"math"

	"github.com/reprise/reprise/analyze/internal/compare/stats"
)

// maxLengthening is the most times longer that a run is ever advised to be.
const maxLengthening = 100

// checkMeasure holds one run of a trial to a limit on a measure.
func (k *gatekeeper) checkMeasure(trial string, g measureGate, baseline, r *Run) {
	involved := []*Run{r}
	if g.relative {
		involved = append(involved, baseline)
	}
	for _, run := range involved {
		if run.bursts.spoil(g.measure.metric) {
			k.fail(GateBuffered, trial, g.text+": "+run.Buffering())
			return
		}
	}
	if lack := g.lackOfEvidence(baseline, r); lack != "" {
		k.fail(GateTooFewSamples, trial, g.text+": "+lack)
		return
	}

	s := g.standingOf(baseline, r)
	if why := g.disturbance(s, baseline, r); why != "" {
		const leansBroken = true
		k.doubt(trial, fmt.Sprintf("%s, but %s; replay it on a quiet machine", s.text, why), leansBroken)
		return
	}
	switch {
	case s.distance < s.margin:
		k.doubt(trial, s.text+", and the limit lies within the interval; "+s.remedy(r, g.measure), s.broken)
	case s.broken:
		k.fail(GateRegression, trial, s.text)
	}
}

// standing is how a figure stands against a limit.
type standing struct {
	// text names the gate and gives the figure.
	text string
	// broken is set if the measured value is beyond the limit.
	broken bool
	// distance is from that value to the limit, and margin to the ends of its interval. Both are logarithms of factors.
	// The margin is 0 if there is no interval.
	distance, margin float64
	// roundsAgree is set if the rounds alone would settle the limit. What is left of the margin then comes from how the
	// trace's requests differ, which more rounds of them do not change.
	roundsAgree bool
}

func (g measureGate) standingOf(baseline, r *Run) standing {
	own := r.figure(g.measure)
	if !g.relative {
		s := standing{
			text:     fmt.Sprintf("%s: %s has %s", g.text, r.Name, own.formatValue()),
			broken:   g.brokenBy(own.Value, 0),
			distance: math.Abs(math.Log(own.Value / g.bound)),
		}
		// A limit on a count, such as the failures, is about the requests that were sent.
		if own.ownMargin < uselessMargin && !g.measure.metric.isCount {
			s.margin = own.ownMargin
			s.text += own.formatOwnInterval()
			s.roundsAgree = len(own.rounds) >= minRounds && stats.RiskOf(0).MeanMargin(own.rounds) < s.distance
		}
		return s
	}
	theirs := baseline.figure(g.measure)
	s := standing{
		text: fmt.Sprintf("%s: %s has %s against %s's %s%s",
			g.text, r.Name, own.formatValue(), baseline.Name, theirs.formatValue(), own.formatChange()),
		broken: g.brokenBy(own.Value, theirs.Value),
	}
	if own.Interval != nil {
		s.distance = math.Abs(math.Log(*own.Ratio / g.bound))
		s.margin = math.Log(own.Interval.High / *own.Ratio)
		hasRounds := min(len(own.rounds), len(theirs.rounds)) >= minRounds
		s.roundsAgree = hasRounds && stats.RiskOf(0).RoundMargin(theirs.rounds, own.rounds) < s.distance
	}
	return s
}

// disturbance says why noise may have decided the gate, or returns "". Noise only slows a run, so a limit that the
// disturbed run keeps all the same is kept.
func (g measureGate) disturbance(s standing, baseline, r *Run) string {
	switch {
	case g.measure.metric.isCount:
		return ""
	case s.broken && g.relative:
		return cmp.Or(r.Disturbance(), baseline.Disturbance())
	case s.broken:
		return r.Disturbance()
	case g.relative:
		return baseline.Disturbance()
	default:
		return ""
	}
}

// remedy says how much more would settle a gate, if the value stays where it is. An interval narrows with the square
// root of the samples.
func (s standing) remedy(r *Run, m Measure) string {
	times := (s.margin / s.distance) * (s.margin / s.distance)
	if times > maxLengthening {
		return fmt.Sprintf(
			"the result is so near the limit that even %d times the requests or rounds would not settle it",
			maxLengthening,
		)
	}
	figure := r.figure(m)
	if s.roundsAgree {
		perRound := float64(r.Requests) / float64(len(figure.rounds))
		return fmt.Sprintf(
			"the rounds already agree, so it would take a trace of about %.0f more requests to settle it",
			math.Ceil(perRound*(times-1)),
		)
	}
	requests := math.Ceil(float64(r.Requests) * (times - 1))
	rounds := float64(max(1, len(figure.rounds)))
	moreRounds := max(1, math.Ceil(rounds*(times-1)), minRounds-rounds)
	plural := "s"
	if moreRounds == 1 {
		plural = ""
	}
	return fmt.Sprintf("about %.0f more requests on each side, or %.0f more round%s, would settle it",
		requests, moreRounds, plural)
}

// lackOfEvidence says why the runs cannot show whether the gate is kept. It returns "" if they can.
func (g measureGate) lackOfEvidence(baseline, r *Run) string {
	m := g.measure
	own := r.figure(m)
	theirs := baseline.figure(m)
	if own == nil || g.relative && theirs == nil {
		return fmt.Sprintf("%s or %s has no %s", r.Name, baseline.Name, m.ID())
	}
	needsInterval := g.relative && own.Ratio != nil && *own.Ratio > 0
	if own.Interval == nil && (needsInterval || own.Samples < m.minSamples()) {
		return fmt.Sprintf("%s has %d samples, but %s needs %d on each side, from at least five requests or two rounds",
			r.Name, own.Samples, m.ID(), m.minSamples())
	}
	if g.relative && m.HigherIsBetter() && theirs.Value == 0 && own.Value == 0 {
		return m.ID() + " is 0 on both sides, which shows nothing"
	}
	return ""
}
