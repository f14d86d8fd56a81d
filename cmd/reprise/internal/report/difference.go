package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// causeMeanings explains the causes that are no bucket of the ledger.
var causeMeanings = map[string]string{
	"queueing":             "waiting while other requests were served",
	"transport":            "transport and tokenizing, before the request's first step",
	"delivery":             "from the end of a step until the token arrived",
	"cache_hits":           "prompt tokens that the other side had cached",
	"prompt_length":        "the extra tokens of the longer prompt in each pair",
	"unexplained":          "waiting for which the run shows no cause",
	"behind_prefill":       "what others' prefill added to decode",
	"batch_sizes":          "decoding in batches of other sizes",
	"sync_points":          "the GPU idled after the host had waited for it",
	"graph_splits":         "idle time and copies where a graph is split",
	"pipeline_drained":     "GPUs worked one at a time, with the CPU in between",
	"uneven_stages":        "quicker stages waited for the slowest",
	"step_mix":             "other requests' decoding, in the same steps as its prefill",
	"prefill_and_queueing": "the two cannot be told apart without a profile",
	"own_prefill":          "prefilling the same tokens",
	"decode_steps":         "decoding, at whatever batch size",
}

// causeMeaning explains a cause. It is empty for one whose name says enough.
func causeMeaning(name string) string {
	if meaning, ok := causeMeanings[name]; ok {
		return meaning
	}
	return bucketMeanings[name]
}

// Sides names the two sides of a difference.
type Sides struct {
	Baseline, Candidate string
}

// Difference writes why a diagnosis differs from the baseline that it was set against. A list has at most top rows,
// and then one for the rest.
func Difference(w io.Writer, names Sides, d *analyze.Diagnosis, top int, style page.Style) error {
	const mostlyShared = 0.5
	explanations := explanationsOf(d.Difference)
	p := page.New(style)
	p.Title(names.Candidate+" against "+names.Baseline, page.Origin{Simulated: d.Simulated, Predicted: d.Predicted})
	for _, e := range explanations {
		p.Lead(e.headline())
	}
	p.Paragraph(differenceBasis(d.Difference))
	m := findingMoments(d)
	drawn := timelineChart(p, d, m)
	addFindings(p, d, m.findings)
	addTraffic(p, d.Difference.Likeness)
	if d.Difference.Basis == analyze.BySteps {
		addSteadySteps(p, d.Difference.Step)
	}
	for _, e := range explanations {
		addExplanation(p, e, top)
		// Kernels can be set against each other only if the two sides mostly run the same ones.
		kernels := largestCauses(e.Kernels, top)
		if d.Difference.SharedKernels > mostlyShared && len(kernels) > 1 {
			p.Gap()
			p.Table(causeTable("kernel by kernel", kernels))
		}
	}
	if d.Difference.Step != nil || d.Difference.Basis == analyze.ByRequests {
		addStepMix(p, d.Difference.Baseline, d.Difference.Candidate)
	}
	addRoleDifferences(p, d.Difference.Roles)
	addChartSection(p, "The profile of "+names.Candidate, drawn)
	return finish(w, p, d.Warnings)
}

// explanation is one latency of a difference.
type explanation struct {
	*analyze.Explanation
	name string
	// condition is what the tokens of Like are grouped by.
	condition string
	// step is set if the explanation is of the steady steps.
	step *analyze.StepDifference
	// verdict is empty unless the two sides' requests differ.
	verdict analyze.Verdict
}

// explanationsOf returns the latencies that both sides have, first the one that differs by the larger factor.
func explanationsOf(d *analyze.Difference) []explanation {
	prefill := explanation{Explanation: d.TTFT, name: "Mean TTFT", condition: "context depth"}
	decode := explanation{Explanation: d.TPOT, name: "Mean time per token", condition: "batch size"}
	if d.Likeness != nil {
		prefill.verdict = d.Likeness.TTFT
		decode.verdict = d.Likeness.TPOT
	}
	all := []explanation{prefill, decode, {Explanation: d.Window, name: "The whole window"}}
	if d.Basis == analyze.BySteps {
		all = explanationsBySteps(d, prefill, decode)
	}
	var known []explanation
	for _, e := range all {
		if e.Explanation != nil && e.Baseline > 0 && e.Candidate > 0 {
			known = append(known, e)
		}
	}
	distance := func(e explanation) float64 { return math.Abs(math.Log(e.ratio())) }
	slices.SortStableFunc(known, func(a, b explanation) int { return cmp.Compare(distance(b), distance(a)) })
	if d.Basis == analyze.BySteps {
		known = appendMeanDecode(known, decode)
	}
	return known
}

// ratio returns the candidate's latency over the baseline's.
func (e explanation) ratio() float64 {
	return share(e.Candidate, e.Baseline)
}

func (e explanation) headline() string {
	const alike = 0.02
	ratio := fmt.Sprintf("%.2f times as long", e.ratio())
	if e.ratio() < 1-alike {
		ratio = fmt.Sprintf("%.2f times shorter", 1/e.ratio())
	}
	text := fmt.Sprintf("%s is %s against %s (%s)",
		e.name, human.Duration(e.Candidate), human.Duration(e.Baseline), ratio)
	if e.step != nil && !e.step.SamePhase() {
		return text + fmt.Sprintf(", but that is %s against %s, so it does not show which is faster.",
			e.step.CandidateStep.Phase, e.step.BaselineStep.Phase)
	}
	if e.step != nil && !e.step.Alike {
		text += ", with " + unlikeWork(e.step)
	}
	switch {
	case e.verdict == analyze.TooFewSamples:
		return text + ", but too few requests are alike to rule out chance."
	case math.Abs(e.ratio()-1) < alike:
		return text + ": about the same."
	case e.verdict == analyze.NoClearDifference:
		return text + ": no clear difference, given how the requests vary."
	case e.step != nil:
		return text + stepConclusion(e)
	default:
		return text + largestCause(e.Causes)
	}
}

// largestCause ends a headline with the first of its causes.
func largestCause(causes []analyze.Cause) string {
	return fmt.Sprintf("; the largest cause is %s, at %s.", causes[0].Name, signed(causes[0].Extra))
}

// differenceBasis says what a difference goes by, and how far it can be trusted.
func differenceBasis(d *analyze.Difference) string {
	sameRequests := "Over the same " + human.Counted(d.Requests, "request")
	switch d.Basis {
	case analyze.ByRuns:
		return sameRequests + ". Without two GPU profiles, the causes are estimates from the runs."
	case analyze.ByLikeRequests:
		return "The two sides have different requests. Each of this one's " + human.Count(d.Requests) +
			" is compared with the baseline's requests of the same model, kind of turn (first or later) " +
			"and similar prompt length. The causes are estimates."
	case analyze.ByRequests:
		return sameRequests + ", under the profiler. Prefill is compared token by token. " + profileCaveats(d)
	case analyze.ByWindows:
		return "At least one profile has no steps of an engine, so the two windows are compared as wholes. " +
			"That is fair only if both hold the same work."
	default:
		return strings.TrimSpace("By the steps of the two profiles. "+profileCaveats(d)) + stepCaveats(d)
	}
}

// profileCaveats says whether two profiles have batches of like sizes, and enough steps.
func profileCaveats(d *analyze.Difference) string {
	const manyUnlike, minSteps = 0.25, 10
	var text string
	switch {
	case d.UnlikeBatches > manyUnlike:
		text = "Decode is NOT like for like: " + percent(d.UnlikeBatches) +
			" of the tokens came in batches of a size that the baseline never had."
	case d.TPOT != nil && len(d.TPOT.Like) == 0:
		text = "The batch sizes are not known on both sides, so decode steps are compared whatever their size."
	case d.TPOT != nil:
		text = "Decode is compared at equal batch size."
	}
	for _, mix := range []*analyze.StepMix{d.Baseline, d.Candidate} {
		var steps int64
		for _, kind := range mix.Kinds {
			steps += kind.Count
		}
		if steps < minSteps {
			return strings.TrimSpace(text + " One profile has only " + human.Counted(steps, "step") +
				", so a single pause, or the profile's own start, can decide this.")
		}
	}
	return text
}

// addExplanation adds the causes of one latency's difference, and its tokens like for like.
func addExplanation(p *page.Page, e explanation, top int) {
	causes := largestCauses(e.Causes, top)
	sum := analyze.Cause{Name: "in all", Baseline: e.Baseline, Candidate: e.Candidate, Extra: e.Candidate - e.Baseline}
	p.Heading(e.name)
	if p.ShowsCharts() {
		p.Charts(waterfallChart(e, causes))
	}
	p.Table(causeTable("cause", append(causes, sum)))
	like := likeTable(e, top)
	if len(like.Rows) > 0 {
		p.Gap()
		p.Table(like)
	}
}

// largestCauses returns the top causes by size, in their own order and without negligible ones. A last cause adds up
// the others, so that the list still sums.
func largestCauses(causes []analyze.Cause, top int) []analyze.Cause {
	const negligible = 0.005
	if len(causes) == 0 {
		return nil
	}
	var all time.Duration
	var sizes []time.Duration
	for _, cause := range causes {
		all += cause.Extra.Abs()
		sizes = append(sizes, cause.Extra.Abs())
	}
	slices.Sort(sizes)
	smallestShown := sizes[len(sizes)-max(1, min(top, len(sizes)))]

	var shown []analyze.Cause
	rest := analyze.Cause{Name: "the rest"}
	for _, cause := range causes {
		size := cause.Extra.Abs()
		if len(shown) < top && size >= smallestShown && share(size, all) >= negligible {
			shown = append(shown, cause)
			continue
		}
		rest.Baseline += cause.Baseline
		rest.Candidate += cause.Candidate
		rest.Extra += cause.Extra
	}
	if len(shown) < len(causes) {
		shown = append(shown, rest)
	}
	return shown
}

func causeTable(header string, causes []analyze.Cause) *page.Table {
	table := page.NewTable(page.Left(header), page.Right("extra"),
		page.Right("baseline"), page.Right("this one"), page.Remarks())
	for _, cause := range causes {
		table.AddLabelled(shortenedCell(cause.Name, 48), signed(cause.Extra),
			human.Duration(cause.Baseline), human.Duration(cause.Candidate), causeMeaning(cause.Name))
	}
	return table
}

// likeTable gives the time of a token on each side, under the top conditions by their share of the tokens.
func likeTable(e explanation, top int) *page.Table {
	byShare := slices.SortedStableFunc(slices.Values(e.Like), func(a, b analyze.Like) int {
		return cmp.Compare(b.BaselineShare+b.CandidateShare, a.BaselineShare+a.CandidateShare)
	})
	shown := firstN(byShare, top)
	slices.SortFunc(shown, func(a, b analyze.Like) int { return cmp.Compare(a.From, b.From) })

	table := page.NewTable(page.Left("a token, by "+e.condition), page.Right("baseline"), page.Right("this one"),
		page.Right("ratio"), page.Right("baseline's tokens"), page.Right("this one's"))
	for _, like := range shown {
		ratio := ""
		if like.Baseline != nil && like.Candidate != nil {
			ratio = fmt.Sprintf("%.2fx", share(*like.Candidate, *like.Baseline))
		}
		table.Add(conditionText(like), optional(like.Baseline, human.Duration),
			optional(like.Candidate, human.Duration),
			ratio, percent(like.BaselineShare), percent(like.CandidateShare))
	}
	return table
}

func conditionText(like analyze.Like) string {
	switch {
	case like.To > like.From:
		return human.Count(like.From) + " to " + human.Count(like.To)
	case like.From == 0:
		return "unknown"
	default:
		return human.Count(like.From)
	}
}

// addStepMix shows how each side divided its work into steps and launches.
func addStepMix(p *page.Page, baseline, candidate *analyze.StepMix) {
	table := page.NewTable(page.Left(""), page.Left("phase"), page.Left("graph mode"),
		page.Right("steps"), page.Right("median tokens"), page.Right("share of the time"))
	addStepKinds(table, "baseline", baseline.Kinds)
	addStepKinds(table, "this one", candidate.Kinds)
	p.Heading("The mix of steps")
	p.Table(table)
	if baseline.LaunchesPerToken != nil && candidate.LaunchesPerToken != nil {
		p.Paragraph(fmt.Sprintf(
			"For each token of a reply, this one makes %s launches of %s kernels, and the baseline %s of %s.",
			human.Number(*candidate.LaunchesPerToken), optional(candidate.KernelsPerToken, human.Number),
			human.Number(*baseline.LaunchesPerToken), optional(baseline.KernelsPerToken, human.Number)))
	}
}

func addStepKinds(table *page.Table, side string, kinds []analyze.StepKind) {
	var all time.Duration
	for _, kind := range kinds {
		all += kind.Total
	}
	for _, kind := range kinds {
		tokens := unknown
		if kind.Tokens != nil {
			tokens = human.Count(kind.Tokens.P50)
		}
		table.Add(side, kind.Phase, kind.Mode, human.Count(kind.Count), tokens, percentOf(kind.Total, all))
	}
}

// waterfallChart goes from the baseline's latency to the candidate's, cause by cause.
func waterfallChart(e explanation, causes []analyze.Cause) *chart.Chart {
	const laneHeight = 26
	unitName, unit := chart.TimeUnit(float64(max(e.Baseline, e.Candidate)))
	c := chart.NewLanes("From one to the other", e.name+" ("+unitName+")")
	baseline := c.AddSeries(chart.Series{Colour: chart.Engine(0)})
	candidate := c.AddSeries(chart.Series{Colour: chart.Engine(1)})
	adds := c.AddSeries(chart.Series{Name: "adds time", Colour: chart.Bad})
	saves := c.AddSeries(chart.Series{Name: "saves time", Colour: chart.Good})
	addLane := func(label, figure string, from, to time.Duration, series int) {
		tooltip := strings.TrimSpace(shorten(label, 80) + ": " + figure + "\n" + causeMeaning(label))
		item := c.AddItem(chart.Item{Text: tooltip, Beside: figure})
		c.LaneNames[c.Lanes] = shorten(label, 32)
		c.AddBar(chart.Bar{
			Lane:   c.Lanes,
			From:   float64(from) / unit,
			To:     float64(to) / unit,
			Series: series,
			Item:   item,
		})
	}

	addLane("baseline", human.Duration(e.Baseline), 0, e.Baseline, baseline)
	at := e.Baseline
	for _, cause := range causes {
		if cause.Extra > 0 {
			addLane(cause.Name, signed(cause.Extra), at, at+cause.Extra, adds)
		} else if cause.Extra < 0 {
			addLane(cause.Name, signed(cause.Extra), at+cause.Extra, at, saves)
		}
		at += cause.Extra
	}
	addLane("this one", human.Duration(e.Candidate), 0, e.Candidate, candidate)
	return c.FinishLanes(laneHeight)
}
