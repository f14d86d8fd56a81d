package analyze

import (
	"iter"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/traces"
)

// Comparison sets runs side by side. Among the runs of one trial, the first that is complete is the baseline.
type Comparison struct {
	// Simulated is set if a simulated engine gave any reply of any run.
	Simulated bool `json:"simulated"`
	// Predicted is set if any run is a prediction.
	Predicted bool `json:"predicted"`
	// By is the id of the measure that names a winner.
	By string `json:"by"`
	// Runs has each run of each trial. Those of one trial stand together, in the order given.
	Runs []RunSummary `json:"runs"`
	// EqualWork is set only if each run is known to have served the baseline's requests, at its pace, with its token
	// counts. Otherwise Warnings says what differed.
	EqualWork bool `json:"equal_work"`
	// Setups says what served each run, in the order given.
	Setups []Setup `json:"setups"`
	// Capacities has one for each name and each workload that ran at several loads under an SLO. It is empty if
	// none did.
	Capacities []Capacity `json:"capacities"`
	// Fixes has one for each run that tests a finding, in each trial. It is empty if none does.
	Fixes []Fix `json:"fixes"`
	// Gate is the outcome of the gates. It is nil unless there were any.
	Gate *GateResult `json:"gate"`
	// Warnings has a sentence for each reason why a figure could mislead. One that is not true of all begins with
	// the name of its trial or its run. It is empty if there is none.
	Warnings []string `json:"warnings"`
}

// RunSummary is one run in one trial of a comparison.
type RunSummary struct {
	// Name is that of the [Run].
	Name string `json:"name"`
	// Trial names the workload and the load. It is empty unless some run holds several. The runs are then listed
	// once for each trial, and compared only within it.
	Trial string `json:"trial,omitempty"`
	// Baseline is set for the run that the others of its trial are judged against. A trial in which no run is
	// complete has none.
	Baseline bool `json:"baseline"`
	// Winner is set if, by the comparison's measure, it is clearly better than every run that it can be compared
	// with. A trial may have no winner.
	Winner bool `json:"winner"`
	// Beaten is set if, by that measure, another run is clearly better. Without a winner, the others are the best.
	Beaten bool `json:"beaten"`
	// EqualWork is set if all the runs of this trial did equal work.
	EqualWork bool `json:"equal_work"`
	// Unequal has a sentence for each way in which this run's work differed. It is empty if there is none.
	Unequal []string `json:"unequal_work"`
	// Disturbance says why no time of this run can be compared with another's: other programs took its CPUs, or its own
	// speed drifted. It is empty if the run was not disturbed.
	Disturbance string `json:"disturbance"`
	// Buffering says which of its figures do not measure generation, because its chunks came in bursts. It is empty if
	// they did not.
	Buffering string `json:"buffering"`
	// LoadOutcome says whether the run sustained this trial's load within the SLO. It is empty without an SLO.
	LoadOutcome LoadOutcome `json:"load_outcome"`
	// Unpaired is set if it has no request in common with the baseline, and one of them is another load tool's. They
	// are then compared as wholes, and equal work means the same load and lengths that are alike.
	Unpaired bool `json:"unpaired"`
	// TemplateOffset is the tokens that its chat template adds to each prompt beyond the baseline's. It is negative
	// if it adds fewer, and 0 for the baseline and for made-up prompts.
	TemplateOffset int64 `json:"template_offset_tokens"`
	// Answers counts its replies by kind. It is nil unless the run is complete and its replies ended by themselves.
	Answers *Answers `json:"answers"`
	// Quiz is nil unless its replay asked the engine some simple questions.
	Quiz *QuizScore `json:"quiz"`
	// Agreement says how many of its replies agree with the baseline's. It is nil if its answers were not checked.
	Agreement *Agreement `json:"agreement"`
	// Unsound has a sentence for each way in which its answers are unsound, [Answers.Faults] included. With any, it
	// cannot win.
	Unsound []string `json:"unsound_answers"`
	// Measures has each rate, the mean, p50, p90 and p99 of each distribution, some medians over parts of the
	// requests, and any other that By or a gate names. A measure of which the run has no value is left out. It is
	// empty unless the run is complete.
	Measures []Measure `json:"measures"`
	// Roofline says how near the run came to the hardware's limit. It is empty unless the model and the GPU are known.
	Roofline []Roofline `json:"roofline"`
	// Summary is what [Summarize] gives for this trial. In JSON its keys stand beside the others.
	Summary

	// Trace is this trial of the run. It can be read as long as the run's own trace is open.
	Trace *traces.Trace `json:"-"`
}

// Answers counts a run's successful replies by their kind.
type Answers struct {
	// Own counts the run's replies. A kind that never occurred has no entry.
	Own map[traces.Answer]int64 `json:"own"`
	// Source counts the recorded replies to the same requests. It is empty if they are not known.
	Source map[traces.Answer]int64 `json:"source"`
	// Faults has a sentence for each kind in which the run did clearly worse than the recorded replies or, without
	// those, than another run. It is empty if the answers are sound.
	Faults []string `json:"faults"`
}

// Measure returns the one of Measures that has the given id, or nil if there is none.
func (r *RunSummary) Measure(id string) *Measure {
	for i := range r.Measures {
		if r.Measures[i].ID == id {
			return &r.Measures[i]
		}
	}
	return nil
}

// Trials yields the runs of each trial in turn. Each slice is a part of Runs, and is not empty.
func (c *Comparison) Trials() iter.Seq[[]RunSummary] {
	return func(yield func([]RunSummary) bool) {
		rest := c.Runs
		for len(rest) > 0 {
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

// addTrial lists the runs of a judged trial. The runs and the summaries are in the trial's order.
func (c *Comparison) addTrial(trial compare.Trial, runs []Run, summaries []*Summary) {
	c.EqualWork = c.EqualWork && trial.EqualWork()
	for i, judged := range trial.Runs {
		c.Simulated = c.Simulated || summaries[i].Simulated
		c.Predicted = c.Predicted || summaries[i].Predicted
		c.Runs = append(c.Runs, RunSummary{
			Name:           judged.Name,
			Trial:          trial.Name,
			Baseline:       judged.Baseline,
			Winner:         judged.Winner,
			Beaten:         judged.Beaten,
			EqualWork:      trial.EqualWork(),
			Unequal:        append([]string{}, judged.Unequal...),
			Disturbance:    judged.Disturbance(),
			Buffering:      judged.Buffering(),
			LoadOutcome:    LoadOutcome(judged.LoadOutcome()),
			Unpaired:       judged.Unpaired,
			TemplateOffset: judged.TemplateOffset,
			Answers:        (*Answers)(judged.Answers),
			Measures:       describeMeasures(judged.Figures),
			Summary:        *summaries[i],
			Trace:          runs[i].Trace,
		})
	}
}
