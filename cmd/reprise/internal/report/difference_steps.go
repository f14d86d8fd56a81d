package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// explanationsBySteps returns what to show of two profiles without runs. It takes the two latencies.
func explanationsBySteps(d *analyze.Difference, prefill, decode explanation) []explanation {
	prefill.name = "The prefill of 1,000 tokens"
	decode.name = "A decode step"
	step := explanation{Explanation: &d.Step.Explanation, name: "The median step", step: d.Step}
	phase := d.Step.BaselineStep.Phase
	if phase == d.Step.CandidateStep.Phase && phase != "unknown" {
		step.name = "The median " + phase + " step"
	}
	if hasFairerComparison(d) {
		return []explanation{prefill, decode}
	}
	return []explanation{prefill, step}
}

// hasFairerComparison reports whether the median steps are unlike, and another comparison is like for like.
// That is decode at equal batch size if the batches differ but mostly overlap, or prefill token by token.
func hasFairerComparison(d *analyze.Difference) bool {
	const mostlyUnlike = 0.5
	switch {
	case d.Step.Alike:
		return false
	case d.TPOT != nil:
		return d.UnlikeBatches < mostlyUnlike && differs(d.Step, batchOf)
	default:
		return d.TTFT != nil
	}
}

// appendMeanDecode adds the mean decode step if it differs by another factor than the median that is shown, as it
// does if one side stalls now and then. It comes last, because a single pause can make it the largest difference.
func appendMeanDecode(shown []explanation, mean explanation) []explanation {
	const tolerance = 1.03
	i := slices.IndexFunc(shown, func(e explanation) bool { return e.step != nil })
	if i < 0 || mean.Explanation == nil {
		return shown
	}
	median := shown[i]
	if mean.ratio() <= tolerance*median.ratio() && median.ratio() <= tolerance*mean.ratio() {
		return shown
	}
	mean.name = "The mean decode step"
	return append(shown, mean)
}

// stepConclusion ends the headline of two median steps that differ.
func stepConclusion(e explanation) string {
	inKernels := e.step.CandidateStep.Computing - e.step.BaselineStep.Computing
	switch {
	case !e.step.Clear && e.step.Few():
		return fmt.Sprintf(": no clear difference. The kernels take %s against %s, and the rest varies from step to step.",
			human.Duration(e.step.CandidateStep.Computing), human.Duration(e.step.BaselineStep.Computing))
	case !e.step.Clear:
		return ": no clear difference, as the steps of each side vary by as much."
	case e.step.Few() && share(inKernels, e.Candidate-e.Baseline) > 0.5:
		// The kernels are what would repeat in another profile.
		return fmt.Sprintf("; the largest cause is the kernels, at %s.", signed(inKernels))
	default:
		return largestCause(e.Causes)
	}
}

// stepCaveats says where the steps of two profiles did unlike work, and why prefill was not compared.
func stepCaveats(d *analyze.Difference) string {
	var text string
	if d.Step.SamePhase() && !d.Step.Alike && !hasFairerComparison(d) {
		text = " The median steps do NOT do the same work, so they do not show which engine is faster."
	}
	if d.TTFT == nil && d.TPOT != nil && prefills(d.Baseline) && prefills(d.Candidate) {
		text += " Prefill is left out: it needs 1,000 tokens on each side, in warm steps at the same context depth."
	}
	return text
}

// stepSize is one measure of a step's work. It is nil if the profile does not tell.
type stepSize func(analyze.SteadyStep) *int64

func batchOf(step analyze.SteadyStep) *int64 { return step.Requests }

func depthOf(step analyze.SteadyStep) *int64 { return step.Depth }

func tokensOf(step analyze.SteadyStep) *int64 { return step.Tokens }

// differs reports whether both sides tell a size, and differ in it.
func differs(d *analyze.StepDifference, size stepSize) bool {
	before := size(d.BaselineStep)
	after := size(d.CandidateStep)
	return before != nil && after != nil && *before != *after
}

// unlikeWork lists the sizes in which two median steps differ.
func unlikeWork(d *analyze.StepDifference) string {
	var parts []string
	add := func(format string, size stepSize) {
		if differs(d, size) {
			after := human.Count(*size(d.CandidateStep))
			before := human.Count(*size(d.BaselineStep))
			parts = append(parts, fmt.Sprintf(format, after, before))
		}
	}
	add("a batch of %s against %s", batchOf)
	// Decode steps mostly have a token for each request, and then the batch has said it.
	if d.CandidateStep.Phase != "decode" || len(parts) == 0 {
		add("%s tokens against %s", tokensOf)
	}
	add("a context depth of %s against %s", depthOf)
	return strings.Join(parts, " and ")
}

// prefills reports whether any of a side's steps prefill.
func prefills(mix *analyze.StepMix) bool {
	for _, kind := range mix.Kinds {
		if kind.Phase == "prefill" || kind.Phase == "mixed" {
			return true
		}
	}
	return false
}

// addSteadySteps shows which steps of the two sides were compared.
func addSteadySteps(p *page.Page, d *analyze.StepDifference) {
	table := page.NewTable(page.Left(""), page.Left("phase"), page.Right("steps"), page.Right("batch"),
		page.Right("tokens"), page.Right("context depth"), page.Right("median"), page.Right("middle half"),
		page.Right("in kernels"))
	addRow := func(side string, step analyze.SteadyStep, median string) {
		middleHalf := unknown
		if step.Count > 1 {
			middleHalf = human.Duration(step.Low) + " to " + human.Duration(step.High)
		}
		table.Add(side, step.Phase, human.Count(step.Count), optional(step.Requests, human.Count),
			optional(step.Tokens, human.Count), optional(step.Depth, human.Count), median,
			middleHalf, human.Duration(step.Computing))
	}
	addRow("baseline", d.BaselineStep, human.Duration(d.Baseline))
	addRow("this one", d.CandidateStep, human.Duration(d.Candidate))
	p.Heading("The steady steps")
	p.Table(table)
}
