// Package compare judges several runs against one another.
//
// A [Side] collects the requests of one run in one trial, which is one workload at one load. [JudgeTrial] pairs the
// requests of the sides, checks that they did equal work and gave sound answers, estimates each [Measure], and gives
// the verdicts. What it leaves is a small [Run] for each side. [FindCapacities] and [ApplyGates] then work on the runs
// of all the trials. The package reads no files.
package compare

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/traces"
)

// Trial is the judged runs of one workload at one load.
type Trial struct {
	// Name is empty if the comparison has only one trial.
	Name string
	// Runs is in the order in which they were given, and is never empty.
	Runs []*Run
}

// Run is what is kept of a [Side] once it has been judged.
type Run struct {
	Name string
	Overview
	// Requests counts the measured requests, and Failed those of them that ended in an error.
	Requests, Failed int64

	// Baseline is set for the first complete run of its trial.
	Baseline bool
	// Winner is set if it is clearly better than every run that it can be compared with.
	Winner bool
	// Beaten is set if another run is clearly better.
	Beaten bool
	// Unequal has a sentence for each way in which its work differed from the baseline's.
	Unequal []string
	// Unpaired is set if it has no request in common with the baseline, and was compared as a whole.
	Unpaired bool
	// TemplateOffset is the tokens that its chat template adds beyond the baseline's.
	TemplateOffset int64
	// Answers is nil unless its replies were classed.
	Answers *Answers
	// Agreement is nil unless its replies were held against the baseline's, or another run's against its own.
	Agreement *Agreement
	// Nonsense has a sentence for each sign that its replies are those of a broken model.
	Nonsense []string
	// doubts has a warning for each difference in its replies that proves nothing.
	doubts []string
	// Figures has each measure of which it has a value. It is empty unless the run is complete.
	Figures []Figure

	// otherWork is the first of Unequal that no overload explains. It is empty if there is none.
	otherWork string
	noise     noise
	bursts    bursts
}

// Overview is what a run's manifests and its summary say of it as a whole.
type Overview struct {
	// Predicted is set if the run was not measured.
	Predicted bool
	// Replay is nil for a capture.
	Replay *Replay
	// Engine is the engine that answered, as far as it is known.
	Engine traces.Engine
	// Quiz is nil unless the engine took one. It has replies.
	Quiz *traces.Quiz
	// Duration is the time from the first send to the last end, or nil if that is not known.
	Duration *time.Duration
	// ChunkGaps describes all the gaps between chunks. It is zero if there are none.
	ChunkGaps ChunkGaps
	// Sustained says whether the run's load counts under the SLO. It is nil if there was none.
	Sustained *capacity.Judgement
	// SLO is that SLO in words. It is empty if there was none, or if the run does not store its limits.
	SLO string
	// Conditions has those of each round that recorded them.
	Conditions []traces.Conditions
	// Warnings are the summary's own.
	Warnings []string
}

// Replay is how a run was made, and how it ended.
type Replay struct {
	Settings traces.Settings
	Status   traces.Status
	// Reason explains a status other than Complete.
	Reason string
}

// ChunkGaps has the exact statistics of a run's gaps between chunks, in nanoseconds. A [Side] keeps only a sample of
// the gaps, which is enough for an interval.
type ChunkGaps struct {
	Count               int
	Mean, P50, P90, P99 int64
}

// complete reports whether the run is a capture, or a replay that finished.
func (r *Run) complete() bool {
	return r.Replay == nil || r.Replay.Status == traces.Complete
}

// figure returns the run's figure for a measure, or nil if it has none.
func (r *Run) figure(m Measure) *Figure {
	for i := range r.Figures {
		if r.Figures[i].Measure == m {
			return &r.Figures[i]
		}
	}
	return nil
}

// Criteria is what the runs of each trial are judged by.
type Criteria struct {
	// Measures are estimated in this order. One that is listed again is skipped.
	Measures []Measure
	// By names the winner. It is estimated last, unless it is among Measures.
	By Measure
}

// JudgeTrial judges one or more finished sides against the first that is complete. Absent names the runs that should
// have taken part and did not. The result holds none of the sides' requests, so their memory can be freed.
func JudgeTrial(name string, sides []*Side, absent []string, criteria Criteria) Trial {
	trial := Trial{Name: name}
	var complete []*Side
	for _, s := range sides {
		trial.Runs = append(trial.Runs, s.run)
		if s.run.complete() {
			complete = append(complete, s)
		} else {
			s.differ(allMeasures, fmt.Sprintf("%s did not finish (%s)", s.run.Name, s.run.Replay.Status))
		}
	}
	for _, name := range absent {
		sides[0].differ(noMeasures, didNotRun(name))
	}
	if len(complete) == 0 {
		return trial
	}
	complete[0].run.Baseline = true
	checkWork(complete)
	checkHeldBack(complete)
	checkAnswers(complete)
	checkAgreement(complete)
	newJudge(complete).judgeAll(criteria)
	return trial
}

func didNotRun(name string) string {
	return name + " did not run this trial"
}

// EqualWork reports whether no run's work differed.
func (t Trial) EqualWork() bool {
	return !slices.ContainsFunc(t.Runs, func(r *Run) bool { return len(r.Unequal) > 0 })
}

// has reports whether a run of that name took part.
func (t Trial) has(name string) bool {
	return slices.ContainsFunc(t.Runs, func(r *Run) bool { return r.Name == name })
}
