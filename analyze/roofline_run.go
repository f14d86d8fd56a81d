package analyze

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/model"
	"github.com/reprise/reprise/traces"
)

// rooflineOfRun sets a run's steps beside their floors, without a profile. If it cannot, the list is empty, and there
// is a warning unless the user neither gave a model or a GPU nor does the run store both.
func (s served) rooflineOfRun(run *serving.Run) (roofline []Roofline, warnings []string) {
	if !s.wantsRoofline() {
		return []Roofline{}, nil
	}
	roofline, err := s.priceRun(run)
	if err != nil {
		return []Roofline{}, []string{"the hardware's limit is not shown: " + err.Error()}
	}
	return roofline, nil
}

func (s served) wantsRoofline() bool {
	return s.asked || s.model != nil && s.peaks != nil
}

// priceRun returns the decode step, after the prefill if the run shows that too.
func (s served) priceRun(run *serving.Run) ([]Roofline, error) {
	if err := s.checkBounds(run); err != nil {
		return nil, err
	}
	// A token passes through every stage of a pipeline in turn, so stages do not shorten its step.
	stages := max(1, s.split.Pipeline)
	s.split.Pipeline = 1
	s.split.Tensor = max(1, s.split.Tensor)
	lanes := max(stages*max(1, s.replicas), s.gpus/s.split.Tensor)
	if s.model.Experts > 0 && s.replicas > 1 {
		// Replicas may share their experts out among all their GPUs.
		s.split.Tensor = max(s.split.Tensor, s.gpus/stages)
	}

	oneToken := serving.Pace{Time: 1, Work: model.Work{Requests: 1, Tokens: 1, Logits: 1, Context: 1}}
	pace, err := run.DecodePace(*s.priceStep("decode", oneToken).Floor, lanes)
	if err != nil {
		return nil, err
	}
	decode := s.priceStep("decode", pace)
	if *decode.Floor > decode.Busy {
		return nil, beatsFloor(decode)
	}

	// Most runs do not show their prefills alone, which is not worth a warning.
	pace, found := run.PrefillPace()
	if !found || !s.peaks.Has(model.Float16) {
		return []Roofline{decode}, nil
	}
	// The stages of a pipeline can work on the chunks of one prompt at once.
	s.split.Pipeline = stages
	prefill := s.priceStep("prefill", pace)
	if *prefill.Floor > prefill.Busy {
		return nil, beatsFloor(prefill)
	}
	return []Roofline{prefill, decode}, nil
}

// checkBounds reports what keeps a floor from being a bound on the run's steps.
func (s served) checkBounds(run *serving.Run) error {
	switch {
	case s.model == nil:
		return errors.New("the run does not store its model's dimensions; give --model-config")
	case s.peaks == nil:
		return errors.New("the run names no GPU whose peaks are known; give --hardware")
	case len(s.model.Unknown) > 0:
		parts := strings.ReplaceAll(strings.Join(s.model.Unknown, ", "), "_", " ")
		return fmt.Errorf("%s, so there is no floor for: %s", s.model.WhyUnknown, parts)
	case s.speculative:
		return errors.New("the engine speculates, so a step makes several tokens; a profile shows its steps")
	case run.SeveralModels:
		return errors.New("the requests are for several models")
	}
	return nil
}

func (s served) priceStep(phase string, pace serving.Pace) Roofline {
	cost := model.Total(s.model.Cost(pace.Work, s.split))
	ns, computeBound := s.peaks.Floor(cost)
	bound := "memory"
	if computeBound {
		bound = "compute"
	}
	return Roofline{
		Phase:        phase,
		Steps:        pace.Steps,
		Bytes:        &cost.Bytes,
		FLOPs:        new(cost.TotalFLOPs()),
		Busy:         pace.Time,
		Floor:        new(time.Duration(max(1, ns))),
		ShareOfLimit: new(float64(max(1, ns)) / float64(max(1, pace.Time))),
		Bound:        &bound,
		Hardware:     s.peaks.Name,
		FromRun:      true,
		Streams:      pace.Streams,
		Tensor:       s.split.Tensor,

		PeakBandwidth: s.peaks.Bandwidth,
		PeakFLOPs:     peakFLOPs(float64(cost.TotalFLOPs()), s.peaks.ComputeSeconds(cost)),
	}
}

func beatsFloor(r Roofline) error {
	return fmt.Errorf("a %s step took %v, which beats its floor of %v. So the engine has smaller weights, "+
		"a faster GPU or more GPUs than were given (--hardware 2xH100 gives two), or it speculates",
		r.Phase, r.Busy.Round(time.Microsecond), r.Floor.Round(time.Microsecond))
}

// addRooflines gives each complete run of a comparison its roofline, where its model and its GPU are known.
func (c *Comparison) addRooflines(options CompareOptions) error {
	given, err := readServed(options.ModelConfig, options.Hardware)
	if err != nil {
		return err
	}
	warned := map[string]bool{}
	for i := range c.Runs {
		run := &c.Runs[i]
		run.Roofline = []Roofline{}
		s := given.forCompared(run.Trace)
		if len(run.Measures) == 0 || !s.wantsRoofline() {
			continue
		}
		requests, err := serving.ReadWithoutTurns(run.Trace, summary.IsMeasured)
		if err != nil {
			return fmt.Errorf("%s: %w", run.Name, err)
		}
		roofline, warnings := s.rooflineOfRun(requests)
		if err := requests.Close(); err != nil {
			return fmt.Errorf("%s: %w", run.Name, err)
		}
		run.Roofline = roofline
		if len(warnings) > 0 && !warned[run.Name] {
			warned[run.Name] = true
			c.Warnings = append(c.Warnings, run.Name+": "+warnings[0])
		}
	}
	return nil
}

// forCompared returns what served one of several runs. Those may differ in their weights and their GPUs, so what a run
// stores counts before what the user gave for all.
func (s served) forCompared(run *traces.Trace) served {
	own := served{}.with(run)
	if own.model != nil {
		s.model = nil
	}
	if own.peaks != nil {
		s.peaks = nil
		s.gpus = 0
	}
	return s.with(run)
}
