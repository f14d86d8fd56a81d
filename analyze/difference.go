package analyze

import (
	"errors"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/explain"
	"github.com/reprise/reprise/analyze/internal/explain/diff"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/traces"
)

// Difference says why one engine, the candidate, took more or less time than a baseline.
type Difference struct {
	// Basis says what the two were compared by.
	Basis DifferenceBasis `json:"basis"`
	// Requests counts the requests that both sides explain or, by like requests, the candidate's. It is 0 for two
	// profiles alone.
	Requests int64 `json:"requests"`
	// TTFT is the mean over those requests or, by steps, the time to prefill 1,000 tokens. It is nil if a side
	// has nothing to go by, or prefilled fewer tokens than that in warm steps.
	TTFT *Explanation `json:"ttft"`
	// TPOT is the mean over those requests or, by steps, the mean steady decode step. It is nil likewise.
	TPOT *Explanation `json:"tpot"`
	// Step compares the median steady step of each side. It is nil unless both have a profile with steps.
	Step *StepDifference `json:"step"`
	// Roles compares the mean steps of the phases that both have, by part of the model. The phase with the most time
	// comes first, and in it the largest difference. It is empty unless both profiles show their layers.
	Roles []RoleDifference `json:"roles"`
	// Window compares the two windows as wholes. It is nil unless the basis is [ByWindows].
	Window *Explanation `json:"window"`
	// Likeness is nil unless the basis is [ByLikeRequests].
	Likeness *Likeness `json:"likeness"`
	// Baseline and Candidate say how each engine divided its work. They are nil without GPU profiles.
	Baseline  *StepMix `json:"baseline"`
	Candidate *StepMix `json:"candidate"`
	// UnlikeBatches is the share of the tokens that were decoded in batches larger or smaller than any of the
	// baseline's, and so could not be set against their like.
	UnlikeBatches float64 `json:"unlike_batch_share"`
	// SharedKernels is the share of the kernel time that is in kernels which both engines run.
	SharedKernels float64 `json:"shared_kernel_share"`
}

// DifferenceBasis says what a [Difference] goes by.
type DifferenceBasis string

const (
	// ByRequests compares two profiles that were each joined to their run.
	ByRequests DifferenceBasis = "requests"
	// BySteps compares two profiles alone.
	BySteps DifferenceBasis = "steps"
	// ByWindows compares two profiles alone, of which at least one has no steps.
	ByWindows DifferenceBasis = "windows"
	// ByRuns compares two runs, of which at least one has no GPU profile.
	ByRuns DifferenceBasis = "runs"
	// ByLikeRequests compares two runs or captures of different requests. Each of the candidate's is set against those
	// of the baseline that are most like it.
	ByLikeRequests DifferenceBasis = "like_requests"
)

// StepMix says how one engine divided its work.
type StepMix struct {
	// Kinds is the engine's [Steps.Kinds].
	Kinds []StepKind `json:"steps"`
	// LaunchesPerToken and KernelsPerToken count what a request waits for between two tokens. A graph is one
	// launch. Both are nil without decode steps.
	LaunchesPerToken *float64 `json:"launches_per_token"`
	KernelsPerToken  *float64 `json:"kernels_per_token"`
}

// Against sets the diagnosis's Difference from a baseline, and adds the baseline's warnings to its own.
// Both diagnoses must come from [Profile].
func (d *Diagnosis) Against(baseline *Diagnosis) error {
	b := differenceBuilder{Difference: &Difference{}, shortNames: map[string]string{}}
	for _, k := range slices.Concat(baseline.Kernels, d.Kernels) {
		b.shortNames[k.Name] = k.ShortName
	}
	bothProfiled := d.record != nil && baseline.record != nil
	var before, after *explain.Stepped
	if bothProfiled {
		before = explain.ByStep(baseline.record)
		after = explain.ByStep(d.record)
		b.Baseline = baseline.stepMix()
		b.Candidate = d.stepMix()
		b.SharedKernels = sharedKernelShare(baseline.Kernels, d.Kernels)
	}
	if before != nil && after != nil {
		b.Step = describeStepDifference(before, after, b.shortNames)
	}

	b.Roles = compareRoles(baseline.Roles, d.Roles)

	var err error
	switch {
	case d.joined != nil && baseline.joined != nil:
		err = b.byRequests(baseline.joined, d.joined)
	case b.Step != nil:
		b.bySteps(before, after)
	case d.run != nil && baseline.run != nil:
		err = b.byRuns(baseline.run, d.run)
	case bothProfiled:
		err = b.byWindows(explain.Window(baseline.record), explain.Window(d.record))
	default:
		err = errors.New(
			"one side is only a run and the other only a profile; give a run for each, with --run and --baseline-run")
	}
	if err != nil {
		return err
	}

	d.Difference = b.Difference
	d.Simulated = d.Simulated || baseline.Simulated
	d.Predicted = d.Predicted || baseline.Predicted
	d.Warnings = append(d.Warnings, b.warnings...)
	for _, warning := range baseline.Warnings {
		if !slices.Contains(d.Warnings, warning) {
			d.Warnings = append(d.Warnings, "the baseline: "+warning)
		}
	}
	return nil
}

// differenceBuilder is a difference while it is being filled.
type differenceBuilder struct {
	*Difference
	// shortNames holds the short name of each kernel of either side.
	shortNames map[string]string
	warnings   []string
}

func (b *differenceBuilder) byRequests(baseline, candidate *explain.Joined) error {
	pair, err := explain.PairJoined(baseline, candidate)
	if err != nil {
		return err
	}
	b.Basis = ByRequests
	b.comparePair(pair)
	return nil
}

func (b *differenceBuilder) byRuns(baseline, candidate *traces.Trace) error {
	pair, err := explain.PairRuns(baseline, candidate)
	if err != nil {
		return err
	}
	b.Basis = ByRuns
	b.comparePair(pair)
	if pair.Likeness != nil {
		b.Basis = ByLikeRequests
		b.Likeness = describeLikeness(pair.Likeness)
		b.Requests = b.Likeness.Candidate.Requests
	}
	// A run alone shows neither the depth at which each token was prefilled nor its batch sizes.
	b.TTFT.Like = []Like{}
	if b.TPOT != nil {
		b.TPOT.Like = []Like{}
	}
	return nil
}

// comparePair explains both latencies over the requests that two sides have in common.
func (b *differenceBuilder) comparePair(pair explain.Pair) {
	b.Requests = int64(len(pair.Baseline.Requests))
	b.TTFT = describeExplanation(diff.TTFT(pair.Baseline, pair.Candidate), b.shortNames)
	b.setTPOT(diff.TimePerToken(pair.Baseline, pair.Candidate))
	b.warnings = pair.Warnings
}

func (b *differenceBuilder) setTPOT(e diff.Explanation, bothDecode bool) {
	if bothDecode {
		b.TPOT = describeExplanation(e, b.shortNames)
		b.UnlikeBatches = e.Unmatched
	}
}

func (b *differenceBuilder) bySteps(baseline, candidate *explain.Stepped) {
	b.Basis = BySteps
	prefill, bothPrefill := explain.Prefill(baseline, candidate)
	if bothPrefill {
		b.TTFT = describeExplanation(prefill, b.shortNames)
	}
	b.setTPOT(explain.Decode(baseline, candidate))
	if !baseline.KnowsDepth() || !candidate.KnowsDepth() {
		b.warnings = append(b.warnings, "the steps' labels do not give the context depth on both sides, "+
			"so steps are alike only if the two served the same requests")
	}
}

func (b *differenceBuilder) byWindows(baseline, candidate diff.Cost) error {
	if baseline == nil || candidate == nil {
		return errors.New("one of the profiles has no kernel in its window, so there is no work to compare")
	}
	b.Basis = ByWindows
	b.Window = describeExplanation(diff.Explanation{Baseline: baseline, Candidate: candidate}, b.shortNames)
	return nil
}

// stepMix counts what one token waits for, so that larger batches do not pass for fewer launches.
func (d *Diagnosis) stepMix() *StepMix {
	var tokens float64
	for _, step := range d.record.FinalSteps {
		if step.Phase == steps.Decode && d.record.Reported.Covers(step.Interval) {
			tokens++
		}
	}
	if d.joined != nil {
		tokens *= d.joined.TokensPerStep()
	}
	mix := &StepMix{Kinds: d.Steps.Kinds}
	if tokens > 0 {
		mix.LaunchesPerToken = new(float64(d.record.DecodeLaunches) / tokens)
		mix.KernelsPerToken = new(float64(d.record.DecodeKernels) / tokens)
	}
	return mix
}

// sharedKernelShare returns the share of both sides' kernel time that is in short names which both have.
func sharedKernelShare(baseline, candidate []Kernel) float64 {
	var shared, all time.Duration
	add := func(own, others []Kernel) {
		theirs := map[string]bool{}
		for _, k := range others {
			theirs[k.ShortName] = true
		}
		for _, k := range own {
			all += k.Total
			if theirs[k.ShortName] {
				shared += k.Total
			}
		}
	}
	add(baseline, candidate)
	add(candidate, baseline)
	return float64(shared) / float64(max(1, all))
}
