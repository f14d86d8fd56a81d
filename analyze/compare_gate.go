package analyze

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/count"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// gate is a limit on a measure, or with a nil metric on the highest load that meets the SLO.
type gate struct {
	measure
	text   string
	atMost bool
	// limit is a ratio to the baseline if relative, and otherwise in the measure's unit.
	limit    float64
	relative bool
}

var gatePattern = regexp.MustCompile(`^([^<>=]+)([<>])=?\s*([+-]?)([^+-].*)$`)

func (o CompareOptions) parseGates() (gates []gate, err error) {
	for _, list := range o.Gates {
		for text := range strings.SplitSeq(list, ",") {
			g, err := o.parseGate(strings.TrimSpace(text))
			if err != nil {
				return nil, fmt.Errorf("--gate %q: %w", text, err)
			}
			gates = append(gates, g)
		}
	}
	return gates, nil
}

func (o CompareOptions) parseGate(text string) (g gate, err error) {
	errForm := errors.New("give a limit such as 'ttft.p99<=+10%', 'throughput>=-5%', 'tpot.p50<=40ms' or 'failures<=1%', in quotes")
	parts := gatePattern.FindStringSubmatch(text)
	if parts == nil {
		return g, errForm
	}
	g.text, g.atMost, g.relative = text, parts[2] == "<", parts[3] != ""
	unit, higher := TokensPerSecond, true
	if strings.TrimSpace(parts[1]) != maxLoad {
		if g.measure, err = o.measureNamed(parts[1]); err != nil {
			return g, err
		}
		unit, higher = g.unit, g.higher
	}
	number, percent := strings.CutSuffix(strings.TrimSpace(parts[4]), "%")
	switch g.limit, err = count.Parse(parts[3] + strings.TrimSpace(number)); {
	case g.atMost == higher:
		return g, fmt.Errorf("that would fail an improvement; for this measure use %s", map[bool]string{true: ">=", false: "<="}[higher])
	case g.relative && percent:
		g.limit = 1 + g.limit/100
	case g.relative || percent && unit != Share:
		return g, errForm
	case percent:
		g.limit /= 100
	case unit == Nanoseconds:
		var limit time.Duration
		limit, err = time.ParseDuration(number)
		g.limit = float64(limit)
	}
	if err != nil || !(g.limit >= 0) || math.IsInf(g.limit, 0) {
		return g, errForm
	}
	return g, nil
}

// breaks takes a value and the baseline's.
func (g *gate) breaks(value, baseline float64) bool {
	const rounding = 1e-9
	limit := g.limit
	if g.relative {
		limit *= baseline
	}
	return g.atMost && value > limit*(1+rounding) || !g.atMost && value < limit*(1-rounding)
}

// gatekeeper collects the failures.
type gatekeeper struct {
	*Comparison
	GateResult
}

func (k *gatekeeper) fail(reason, trial, text string) {
	if trial != "" {
		text = trial + ": " + text
	}
	if failure := (GateFailure{Reason: reason, Text: text}); !slices.Contains(k.Failures, failure) {
		k.Failures = append(k.Failures, failure)
	}
}

// applyGates holds every run against the first. Whatever cannot be shown to pass fails.
func (c *Comparison) applyGates(gates []gate) *GateResult {
	k := &gatekeeper{Comparison: c, GateResult: GateResult{Failures: []GateFailure{}}}
	if len(c.Setups) < 2 {
		k.fail("too_few_samples", "", "a gate needs a baseline and another run")
	}
	onMeasures := slices.DeleteFunc(slices.Clone(gates), func(g gate) bool { return g.metric == nil })
	compared := false
	for runs := range c.Trials() {
		// A search tries other loads on each engine, and looks for one that fails.
		beyond := slices.ContainsFunc(runs, func(r RunSummary) bool { return !c.withinCapacity(&r) })
		if len(onMeasures) == len(gates) || len(runs) == len(c.Setups) && (len(onMeasures) > 0 || !beyond) {
			k.checkTrial(runs, onMeasures)
			compared = true
		}
	}
	for _, g := range gates {
		if g.metric == nil {
			k.checkCapacities(g)
		}
	}
	if !compared && len(k.Failures) == 0 {
		k.fail("unequal_work", "", "the runs meet the SLO at no load in common, so equal work cannot be shown")
	}
	k.Passed = len(k.Failures) == 0
	return &k.GateResult
}

func (c *Comparison) withinCapacity(r *RunSummary) bool {
	return r.Replay == nil || !slices.ContainsFunc(c.Capacities, func(found Capacity) bool {
		return found.Name == r.Name && found.Workload == r.Replay.Settings.Workload && found.Level < trials.Level(r.Replay.Settings.Load)
	})
}

// Trials yields the runs of each trial in turn.
func (c *Comparison) Trials() iter.Seq[[]RunSummary] {
	return func(yield func([]RunSummary) bool) {
		for rest := c.Runs; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Trial == rest[0].Trial {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func (k *gatekeeper) checkTrial(runs []RunSummary, gates []gate) {
	trial, first := runs[0].Trial, &runs[0]
	if first.Baseline && first.Requests < fewestGroups && len(gates) == 0 {
		k.fail("too_few_samples", trial, fmt.Sprintf("it has only %d requests", first.Requests))
	}
	for _, setup := range k.Setups {
		if !slices.ContainsFunc(runs, func(r RunSummary) bool { return r.Name == setup.Name }) {
			k.fail("unequal_work", trial, setup.Name+didNotRun)
		}
	}
	for i := range runs {
		r := &runs[i]
		if r.Replay != nil && (r.Replay.Status == traces.Crashed || r.Replay.Status == traces.Refused) {
			k.fail("crash", trial, fmt.Sprintf("%s %s: %s", r.Name, r.Replay.Status, r.Replay.Reason))
			continue
		}
		if r.Failed*first.Requests > first.Failed*r.Requests {
			k.fail("more_failures", trial, fmt.Sprintf("%s failed %d of %d requests, and %s %d of %d", r.Name, r.Failed, r.Requests, first.Name, first.Failed, first.Requests))
		}
		for _, difference := range r.Unequal {
			k.fail("unequal_work", trial, difference)
		}
		if i == 0 || !first.Baseline || len(r.Measures) == 0 {
			continue
		}
		if r.Answers != nil && len(r.Answers.Faults) > 0 {
			k.fail("unsound_answers", trial, r.Answers.Faults[0])
		}
		for _, g := range gates {
			k.checkMeasure(g, first, r)
		}
	}
}

func (k *gatekeeper) checkMeasure(g gate, first, r *RunSummary) {
	own, base := r.Measure(g.id()), first.Measure(g.id())
	switch {
	case own == nil || base == nil && g.relative:
		k.fail("too_few_samples", r.Trial, fmt.Sprintf("%s: %s or %s has no %s", g.text, r.Name, first.Name, g.id()))
	case own.Low == nil && (own.Samples < g.fewest() || g.relative && own.Ratio != nil && *own.Ratio > 0):
		k.fail("too_few_samples", r.Trial, fmt.Sprintf("%s: %s has %d samples, and %s needs %d on each side, from five requests or two rounds", g.text, r.Name, own.Samples, g.id(), g.fewest()))
	case g.relative && g.higher && base.Value == 0 && own.Value == 0:
		k.fail("too_few_samples", r.Trial, fmt.Sprintf("%s: %s is 0 on both sides, which shows nothing", g.text, g.id()))
	case !g.relative:
		if g.breaks(own.Value, 0) {
			k.fail("regression", r.Trial, fmt.Sprintf("%s: %s has %s", g.text, r.Name, own.text()))
		}
	case g.breaks(own.Value, base.Value):
		k.fail("regression", r.Trial, fmt.Sprintf("%s: %s has %s against %s's %s%s", g.text, r.Name, own.text(), first.Name, base.text(), own.change()))
	case own.Low != nil && (g.breaks(*own.Low, 1) || g.breaks(*own.High, 1)):
		k.Warnings = append(k.Warnings, fmt.Sprintf("%s passes for %s, but its interval reaches past the limit%s; more requests or rounds would settle it", g.text, strings.TrimSpace(r.Name+" "+r.Trial), own.change()))
	}
}

func (m *Measure) text() string {
	switch m.Unit {
	case Nanoseconds:
		return time.Duration(m.Value).Round(10 * time.Microsecond).String()
	case Share:
		return fmt.Sprintf("%.1f%%", 100*m.Value)
	default:
		return strconv.FormatFloat(m.Value, 'f', 2, 64)
	}
}

func (m *Measure) change() string {
	if m.Low == nil {
		return ""
	}
	return fmt.Sprintf(" (%+.1f%%; 95%% interval %+.1f%% to %+.1f%%)", 100*(*m.Ratio-1), 100*(*m.Low-1), 100*(*m.High-1))
}

func (k *gatekeeper) checkCapacities(g gate) {
	first, found := k.Setups[0].Name, false
	for _, base := range slices.DeleteFunc(slices.Clone(k.Capacities), func(c Capacity) bool { return c.Name != first }) {
		for _, setup := range k.Setups[1:] {
			i := slices.IndexFunc(k.Capacities, func(c Capacity) bool { return c.Name == setup.Name && c.Workload == base.Workload })
			if found = true; i < 0 {
				k.fail("unequal_work", base.Workload, setup.Name+" did not run it at several loads")
			} else if own := k.Capacities[i]; own.Load == "" || g.breaks(own.Level, base.Level) {
				k.fail("regression", base.Workload, fmt.Sprintf("%s: %s meets the SLO up to %s, and %s up to %s", g.text, own.Name, cmp.Or(own.Load, "no load"), first, cmp.Or(base.Load, "no load")))
			}
		}
	}
	if !found {
		k.fail("too_few_samples", "", g.text+": it needs a sweep or a search, and --slo")
	}
}
