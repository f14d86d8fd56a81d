package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

// standings sorts the runs of one trial by what can be said of them, given the measure that names a winner.
type standings struct {
	// winner is nil if there is none.
	winner *analyze.RunSummary
	// values has a phrase such as "12 ms on vllm" for each other run that did equal work.
	values []string
	// unbeaten names those of them than which no run is clearly better.
	unbeaten []string
	// unequal names the runs that did unequal work, and unsound those whose answers were unsound.
	unequal, unsound []string
	// verdicts holds each verdict that some run got. The baseline's is the empty one.
	verdicts map[analyze.Verdict]bool
}

func standingsOf(runs []analyze.RunSummary, by string) standings {
	s := standings{verdicts: map[analyze.Verdict]bool{}}
	for i := range runs {
		r := &runs[i]
		if len(r.Unsound) > 0 {
			s.unsound = append(s.unsound, r.Name)
		}
		m := r.Measure(by)
		if m == nil {
			continue
		}
		s.verdicts[m.Verdict] = true
		if m.Verdict == analyze.UnequalWork {
			s.unequal = append(s.unequal, r.Name)
		}
		if r.Winner {
			s.winner = r
		} else if m.Verdict != analyze.UnequalWork {
			s.values = append(s.values, measureValue(m)+" on "+r.Name)
			if !r.Beaten {
				s.unbeaten = append(s.unbeaten, r.Name)
			}
		}
	}
	return s
}

// judged reports whether some run has a verdict beside the baseline's empty one.
func (s standings) judged() bool {
	return len(s.verdicts) > 1
}

// trialVerdict returns the answer for one trial, and then whatever qualifies it.
func trialVerdict(runs []analyze.RunSummary, by string) string {
	s := standingsOf(runs, by)
	var text string
	if s.winner == nil && s.judged() && len(s.values) < 2 {
		text = "No winner: the work was not equal, so the figures are not like for like." + unsoundCaveat(runs)
	} else {
		text = s.answer(runs, by) + tailCaveat(runs, s.winner != nil) + unsoundCaveat(runs) + s.exclusions()
	}
	for i := range runs {
		status := statusOf(&runs[i])
		if status != traces.Complete {
			text += fmt.Sprintf(" %s did not finish (%s).", runs[i].Name, status)
		}
	}
	return text + pairingCaveat(runs)
}

// answer names the winner, or says why there is none.
func (s standings) answer(runs []analyze.RunSummary, by string) string {
	name := measureName(by)
	values := listed(s.values)
	switch {
	case s.winner != nil:
		return fmt.Sprintf("%s is %s: its %s is %s, against %s%s.", s.winner.Name, comparative(by), name,
			measureValue(s.winner.Measure(by)), values, factorText(runs, by, "%s times "+comparative(by)))
	case s.verdicts[analyze.Disturbed]:
		return fmt.Sprintf("No winner: %s. The %s is %s.", firstCaveat(runs, disturbanceOf), name, values)
	case s.verdicts[analyze.Buffered] || !s.judged() && lacksFigureForBursts(runs, by):
		return fmt.Sprintf("No winner: %s.", firstCaveat(runs, bufferingOf))
	case !s.judged() && len(s.values)+len(s.unequal) > 1:
		return fmt.Sprintf("No clear difference: the %s is %s.", name, values)
	case !s.judged():
		return fmt.Sprintf("There is nothing to compare by %s.", name)
	case s.verdicts[analyze.TooFewSamples]:
		return fmt.Sprintf("No winner: there are too few samples to tell. The %s is %s.", name, values)
	case len(s.unsound) > 0:
		return fmt.Sprintf("No winner on speed alone. The %s is %s.", name, values)
	case len(s.unbeaten) == 1 && len(s.values) > 1:
		return fmt.Sprintf("%s is the best, but not clearly ahead of every other. The %s is %s.",
			s.unbeaten[0], name, values)
	case len(s.unbeaten) > 1 && len(s.unbeaten) < len(s.values):
		return fmt.Sprintf("The best are %s, with no clear difference between them. The %s is %s.",
			listed(s.unbeaten), name, values)
	case s.verdicts[analyze.Better] || s.verdicts[analyze.Worse]:
		return fmt.Sprintf("No clear difference between the best. The %s is %s.", name, values)
	default:
		return fmt.Sprintf("No clear difference: the %s is %s%s.", name, values, factorText(runs, by, "a factor of %s"))
	}
}

func disturbanceOf(r *analyze.RunSummary) string { return r.Disturbance }

func bufferingOf(r *analyze.RunSummary) string { return r.Buffering }

// firstCaveat returns the first caveat of a kind that any of the runs has, or "".
func firstCaveat(runs []analyze.RunSummary, caveatOf func(*analyze.RunSummary) string) string {
	for i := range runs {
		if caveat := caveatOf(&runs[i]); caveat != "" {
			return caveat
		}
	}
	return ""
}

// lacksFigureForBursts reports whether a run whose streams were buffered has no value of a measure.
func lacksFigureForBursts(runs []analyze.RunSummary, id string) bool {
	lacksFigure := func(r analyze.RunSummary) bool { return r.Buffering != "" && r.Measure(id) == nil }
	return slices.ContainsFunc(runs, lacksFigure)
}

// exclusions names the runs that could not win. Each sentence begins with a space.
func (s standings) exclusions() string {
	text := ""
	if len(s.unequal) > 0 {
		text += " " + listed(s.unequal) + " did unequal work."
	}
	return text
}

// comparative returns the word for being better by a measure.
func comparative(by string) string {
	switch by {
	case "cost":
		return "cheaper"
	case "goodput", "within_slo", "cache_hits", "failures":
		return "better"
	default:
		return "faster"
	}
}

// tailCaveat names the largest clear difference in a latency that the answer would hide: one that goes against the
// winner or, without a winner, against any run. The sentence begins with a space, and is empty if there is none.
func tailCaveat(runs []analyze.RunSummary, hasWinner bool) string {
	const worthMentioning = 1.25
	largest := worthMentioning
	text := ""
	for i := range runs {
		for _, id := range []string{"ttft.p50", "ttft.p90", "ttft.p99", "tpot.p99", "e2e.p99"} {
			m := runs[i].Measure(id)
			if !differsClearly(m) {
				continue
			}
			slower := &runs[i]
			quicker := baselineOf(runs)
			factor := *m.Ratio
			if factor < 1 {
				slower, quicker = quicker, slower
				factor = 1 / factor
			}
			if factor > largest && (slower.Winner || !hasWinner) {
				largest = factor
				text = fmt.Sprintf(" But the %s of %s is %s times that of %s.",
					measureName(id), slower.Name, ratioText(factor), quicker.Name)
			}
		}
	}
	return text
}

func differsClearly(m *analyze.Measure) bool {
	return hasInterval(m) && (m.Verdict == analyze.Better || m.Verdict == analyze.Worse)
}

// factorText gives the larger of two runs' values over the smaller, in brackets and in a format. It is empty for more
// runs.
func factorText(runs []analyze.RunSummary, by, format string) string {
	if len(runs) != 2 {
		return ""
	}
	m := runs[1].Measure(by)
	if m == nil || m.Low == nil {
		return ""
	}
	return fmt.Sprintf(" ("+format+"; 95%% interval %s)", ratioText(max(*m.Ratio, 1 / *m.Ratio)), factorInterval(m))
}

// tally counts how the trials of a comparison ended.
type tally struct {
	// trials counts those with runs to compare, and undecided those of them without a winner.
	trials, undecided int
	// disturbed counts the trials in which a run was disturbed.
	disturbed int
	// wins, crashes and refusals are by the run's name.
	wins, crashes, refusals map[string]int
	// leads has, for each trial that a run won, the factor by which it beat the next best.
	leads map[string][]float64
}

func tallyOf(c *analyze.Comparison) tally {
	t := tally{
		wins:     map[string]int{},
		crashes:  map[string]int{},
		refusals: map[string]int{},
		leads:    map[string][]float64{},
	}
	for runs := range c.Trials() {
		if len(runs) < min(2, len(c.Setups)) {
			continue
		}
		t.trials++
		if !slices.ContainsFunc(runs, func(r analyze.RunSummary) bool { return r.Winner }) {
			t.undecided++
		}
		if firstCaveat(runs, disturbanceOf) != "" {
			t.disturbed++
		}
		for _, r := range runs {
			switch {
			case r.Winner:
				t.wins[r.Name]++
				t.leads[r.Name] = append(t.leads[r.Name], leadOf(&r, runs, c.By))
			case statusOf(&r) == traces.Crashed:
				t.crashes[r.Name]++
			case statusOf(&r) == traces.Refused:
				t.refusals[r.Name]++
			}
		}
	}
	return t
}

// leadOf returns the factor by which a winner beat the next best run. It is infinite if that is not known.
func leadOf(winner *analyze.RunSummary, runs []analyze.RunSummary, by string) float64 {
	own := winner.Measure(by).Value
	lead := math.Inf(1)
	for i := range runs {
		m := runs[i].Measure(by)
		if !runs[i].Winner && m != nil && m.Verdict != analyze.UnequalWork && len(runs[i].Unsound) == 0 {
			lead = min(lead, max(m.Value/own, own/m.Value))
		}
	}
	return lead
}

// leadText says by how much a run won its trials, in a sentence that begins with a space. It is empty if that is not
// known.
func leadText(name, by string, leads []float64) string {
	if math.IsInf(slices.Max(leads), 1) {
		return ""
	}
	factors := slices.Compact([]string{ratioText(slices.Min(leads)), ratioText(slices.Max(leads))})
	return fmt.Sprintf(" Where it wins, %s is %s times %s.", name, strings.Join(factors, " to "), comparative(by))
}

// planVerdict returns the answer for several trials: how many each run won, and in how many it crashed.
func planVerdict(c *analyze.Comparison) string {
	t := tallyOf(c)
	var text string
	switch {
	case len(c.Setups) == 1:
		text = fmt.Sprintf("%s ran %d trials, with no other run to compare.", c.Setups[0].Name, t.trials)
	case t.trials == 0:
		text = "No winner: the runs have no trial in common."
	case t.undecided == t.trials:
		text = fmt.Sprintf("No winner in any of the %d trials, by %s.", t.trials, measureName(c.By))
	default:
		text = t.winsText(c.By)
	}
	if t.disturbed > 0 {
		text += fmt.Sprintf(" %d of the trials had a disturbed run.", t.disturbed)
	}
	for _, name := range largestFirst(t.crashes) {
		text += fmt.Sprintf(" %s crashed in %d.", name, t.crashes[name])
	}
	for _, name := range largestFirst(t.refusals) {
		text += fmt.Sprintf(" %s was refused in %d.", name, t.refusals[name])
	}
	return text + pairingCaveat(c.Runs) + unsoundCaveat(c.Runs)
}

func (t tally) winsText(by string) string {
	var clauses []string
	for _, name := range largestFirst(t.wins) {
		clauses = append(clauses, fmt.Sprintf("%s is %s in %d of %d", name, comparative(by), t.wins[name], t.trials))
	}
	text := fmt.Sprintf("%s trials, by %s.", listed(clauses), measureName(by))
	for _, name := range largestFirst(t.wins) {
		text += leadText(name, by, t.leads[name])
	}
	if t.undecided > 0 {
		text += fmt.Sprintf(" There is no winner in the other %d.", t.undecided)
	}
	return text
}

// Verdict returns the answer of a comparison in a sentence or two.
func Verdict(c *analyze.Comparison) string {
	if len(slices.Collect(c.Trials())) > 1 {
		return planVerdict(c)
	}
	return trialVerdict(c.Runs, c.By)
}
