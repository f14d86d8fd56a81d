package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
)

// These limit the rows of the lists whose entries lead to the timeline.
const (
	maxOneOffs  = 5
	maxGaps     = 5
	maxOutliers = 3
)

// span is a stretch of a profile's time.
type span struct {
	from, to time.Duration
}

func (s span) length() time.Duration { return s.to - s.from }

// widened returns the span with a quarter of its length added on each side.
func (s span) widened() span {
	return span{s.from - s.length()/4, s.to + s.length()/4}
}

func (s span) within(bounds span) span {
	return span{max(s.from, bounds.from), min(s.to, bounds.to)}
}

func (s span) seconds() [2]float64 {
	return [2]float64{s.from.Seconds(), s.to.Seconds()}
}

// moment is something in a profile that the page mentions, and that its timeline shows kernel by kernel.
type moment struct {
	text string
	// gpu is the id of the device to look at, or else anyGPU.
	gpu int
	// at is the time that the page gives for it.
	at time.Duration
	// marked is the thing itself, and shown is that with its surroundings.
	marked, shown span
	// bucket, unless empty, is the ledger's name for the bars that matter.
	bucket string
	// link is zero until the timeline is drawn, and so in every format but HTML.
	link chart.Link
}

func newMoment(text string, gpu int, at time.Duration, marked span) *moment {
	return &moment{text: text, gpu: gpu, at: at, marked: marked, shown: marked.widened()}
}

// anyGPU is the GPU of a step, which may run on several.
const anyGPU = -1

// moments holds a moment for each entry that the page shows of a diagnosis's lists, in their order.
type moments struct {
	// findings has nil for a finding that no profile shows.
	findings                         []*moment
	oneOffs, gaps, outliers, typical []*moment
}

func (m moments) all() []*moment {
	all := slices.Concat(m.findings, m.oneOffs, m.gaps, m.outliers, m.typical)
	return slices.DeleteFunc(all, func(one *moment) bool { return one == nil })
}

// findingMoments returns the moments of the findings alone.
func findingMoments(d *analyze.Diagnosis) moments {
	var m moments
	for i, f := range d.Findings {
		var found *moment
		if f.Basis != analyze.FromRun {
			found = findingMoment(d, i+1, f)
		}
		m.findings = append(m.findings, found)
	}
	return m
}

// findingMoment marks the step in which a finding cost most. Outside steps it marks only a point.
func findingMoment(d *analyze.Diagnosis, number int, f analyze.Finding) *moment {
	text := fmt.Sprintf("Finding %d: %s.", number, human.Printable(f.Title))
	step, inStep := stepAt(d.Steps.List, f.At)
	if inStep {
		return newMoment(text+" It cost most in the marked step; look at the arrow.", f.GPU, f.At, step)
	}
	return newMoment(text+" Look at the arrow.", f.GPU, f.At, span{f.At, f.At})
}

// allMoments adds the moments of the other lists, each of which has at most top rows.
func allMoments(d *analyze.Diagnosis, top int) moments {
	m := findingMoments(d)
	for _, o := range firstN(d.OneOffs, min(top, maxOneOffs)) {
		m.oneOffs = append(m.oneOffs, oneOffMoment(d, o))
	}
	for _, gap := range firstN(d.Gaps, min(top, maxGaps)) {
		text := fmt.Sprintf("An idle gap of %s: %s", human.Duration(gap.Duration), gap.Cause)
		m.gaps = append(m.gaps, newMoment(text, gap.GPU, gap.At, span{gap.At, gap.At + gap.Duration}))
	}
	for _, step := range firstN(d.Steps.Outliers, maxOutliers) {
		m.outliers = append(m.outliers, stepMoment("An outlier", step))
	}
	for _, kind := range d.Steps.Kinds {
		m.typical = append(m.typical, stepMoment("A typical step", typicalStep(d.Steps.List, kind)))
	}
	return m
}

// oneOffMoment marks the gap that a one-off cost is, or else the step that it is spread over.
func oneOffMoment(d *analyze.Diagnosis, o analyze.OneOff) *moment {
	text := fmt.Sprintf("A one-off cost of %s: %s", human.Duration(o.Cost), o.Cause)
	marked := span{o.At, o.At + o.Cost}
	gap := slices.IndexFunc(d.Gaps, func(gap analyze.Gap) bool { return gap.GPU == o.GPU && gap.At == o.At })
	step, inStep := stepAt(d.Steps.List, o.At)
	switch {
	case gap >= 0 && d.Gaps[gap].Duration >= o.Cost:
		marked.to = o.At + d.Gaps[gap].Duration
	case inStep:
		marked = step
		text += ", within the marked step"
	}
	m := newMoment(text, o.GPU, o.At, marked)
	m.bucket = o.Cause
	return m
}

func stepMoment(what string, step analyze.Step) *moment {
	text := fmt.Sprintf("%s: %s, %s with the idle time before it", what, step.Phase, human.Duration(step.Time))
	return newMoment(text, anyGPU, step.At, spanOfStep(step))
}

// spanOfStep includes the idle time before a step.
func spanOfStep(step analyze.Step) span {
	end := step.At + step.Span
	return span{min(step.At, end-step.Time), end}
}

// typicalStep returns the step of a kind whose time is nearest to the median.
func typicalStep(steps []analyze.Step, kind analyze.StepKind) analyze.Step {
	var typical analyze.Step
	least := time.Duration(math.MaxInt64)
	for _, step := range steps {
		distance := (step.Time - time.Duration(kind.Time.P50)).Abs()
		if step.Phase == kind.Phase && step.Mode == kind.Mode && distance < least {
			typical = step
			least = distance
		}
	}
	return typical
}

// stepAt returns the span of the first step that has a given time.
func stepAt(steps []analyze.Step, at time.Duration) (during span, found bool) {
	for _, step := range steps {
		during = spanOfStep(step)
		if during.from <= at && at < during.to {
			return during, true
		}
	}
	return span{}, false
}
