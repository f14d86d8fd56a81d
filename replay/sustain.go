package replay

import (
	"errors"
	"math"
	"time"

	"github.com/reprise/reprise/internal/capacity"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// These set the length of a trial that confirms a load.
const (
	// longSpan is the time from which on a trial shows a queue by itself. An overload of 1% has then added over a
	// second.
	longSpan = 2 * time.Minute
	// minRepeats gives each quarter of a trial the same requests, so that a slight growth shows between them.
	minRepeats = 4
	// confirmingLatencies is how many times a request's latency such a trial lasts.
	confirmingLatencies = 10
	// sampleReserve multiplies the fewest requests that could show an SLO, to leave room for a few misses.
	sampleReserve = 4
)

// timesLonger returns how many times longer an attempt's trial must be to decide its load, or 1 if it has done so or
// cannot be lengthened. The result is a power of two, so that targets mostly get the same trials and can be compared.
func (w *workload) timesLonger(a *attempt, isFirstTrial bool) int {
	outcome := a.judgement.Outcome
	isOpenLoop := a.level.Concurrency == 0
	if outcome == capacity.Missed || isOpenLoop && !w.census.HasPace() {
		return 1
	}
	span, latency := a.measured.Length()
	isShort := isFirstTrial && isOpenLoop && span < longSpan && a.level.Repeats < minRepeats
	// The traffic itself may rise through one pass of the trace, which looks like a queue.
	mayBeRamp := isFirstTrial && outcome == capacity.Growing
	if !isShort && !mayBeRamp && outcome != capacity.Unproven {
		return 1
	}
	wanted := sampleReserve * capacity.FewestRequests(w.objective())
	times := max(2, float64(wanted)/float64(max(1, a.measured.Requests())))
	if isShort || mayBeRamp {
		times = max(times, minRepeats)
	}
	if span > 0 {
		times = max(times, confirmingLatencies*float64(latency)/float64(span))
	}
	return int(min(maxRepeats, math.Exp2(math.Ceil(math.Log2(times)))))
}

// readTrial returns the measured requests of a complete trial in the folder, held to its workload's SLO.
func (f *runFolder) readTrial(spec trialSpec) (measured *capacity.Trial, err error) {
	run, err := traces.Open(f.dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	measured = capacity.NewTrial(spec.workload.objective(), spec.level.Concurrency > 0)
	for _, trial := range run.Trials() {
		settings := trials.Settings(trial)
		if settings.Workload != spec.id.Workload || settings.Load != spec.id.Load {
			continue
		}
		for row, err := range trial.Rows() {
			if err != nil {
				return nil, err
			}
			if row.Trial.Phase == traces.PhaseMeasured && row.Trial.Round.Value == int64(spec.id.Round) {
				measured.Add(&row)
			}
		}
	}
	return measured, nil
}
