package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/hardware"
	"github.com/reprise/reprise/internal/model"
	"github.com/reprise/reprise/traces"
)

// served is the model and the GPUs behind a run or a profile, as far as they are known.
type served struct {
	// model and peaks are nil if they are not known.
	model *model.Model
	peaks *hardware.Peaks
	// asked is set if the user gave either, and so should hear why there is no floor.
	asked bool
	// gpus counts all the engine's GPUs, and is 0 if that is not known.
	gpus  int
	split model.Split
	// replicas is the size of data parallelism, or 0.
	replicas    int
	speculative bool
}

// readServed reads the values of --model-config and --hardware, either of which may be empty.
func readServed(modelConfig, gpu string) (served, error) {
	s := served{asked: modelConfig != "" || gpu != ""}
	if gpu != "" {
		peaks, err := hardware.Parse(gpu)
		if err != nil {
			return served{}, err
		}
		s.peaks = &peaks
		s.gpus = peaks.Count
		s.split.Tensor = peaks.Count
	}
	if modelConfig != "" {
		m, err := model.Read(modelConfig)
		if err != nil {
			return served{}, fmt.Errorf("--model-config: %w", err)
		}
		s.model = m
	}
	return s, nil
}

// readModelAndHardware fills the options that a floor needs.
func (a *analysis) readModelAndHardware() error {
	given, err := readServed(a.ModelConfig, a.Hardware)
	if err != nil {
		return err
	}
	a.served = given
	if a.Run != nil {
		a.served = given.with(a.Run)
	}
	a.gpuOptions.Model = a.served.model
	a.gpuOptions.Split = a.served.split
	// A profile knows its GPUs better than the run does.
	a.gpuOptions.Hardware = given.peaks
	return nil
}

// with fills in what the user did not say from what a run stores.
func (s served) with(run *traces.Trace) served {
	stored := engineOf(run)
	kind := cmp.Or(engine.Named(stored.Name), engine.Generic)
	var serving traces.Serving
	switch {
	case stored.Serving != nil:
		serving = *stored.Serving
	case stored.Launch != nil:
		serving = kind.ReadServing(engine.WordsOf(stored.Launch.Command, stored.Launch.Env).Last)
	}
	if s.model == nil && serving.Dimensions != nil {
		s.model = decodeDimensions(run, serving.Dimensions)
	}
	if s.model != nil {
		s.model = s.model.ServedAs(cmp.Or(serving.Quantization, stored.Quantization, quantizationIn(stored.Model)))
	}
	if stored.Launch != nil {
		cards := cardsInUse(stored.Launch.GPUs)
		s.gpus = cmp.Or(s.gpus, len(cards))
		s.peaks = cmp.Or(s.peaks, peaksOfCards(cards))
	}

	s.replicas = serving.Data
	if stored.Fleet != nil {
		s.replicas = max(1, serving.Data) * len(stored.Fleet.Replicas)
	}
	s.speculative = serving.Speculative
	s.split = model.Split{Tensor: serving.Tensor, Pipeline: serving.Pipeline, KVBits: serving.KVBits}
	if s.split.Tensor == 0 {
		// Some engines choose the size themselves, and others read it from a file.
		s.split.Tensor = s.gpus / max(1, serving.Pipeline) / max(1, s.replicas)
	}
	if kind.GGML && s.split.Tensor == 1 {
		s.split.Pipeline = s.gpus
	}
	return s
}

// engineOf returns the engine of a run's last complete writer, or else of its first.
func engineOf(run *traces.Trace) traces.Engine {
	var found traces.Engine
	for i, manifest := range run.Manifests() {
		if i == 0 || manifest.Status == traces.Complete {
			found = manifest.Engine
		}
	}
	return found
}

func decodeDimensions(run *traces.Trace, dimensions []byte) *model.Model {
	m, err := model.Decode(dimensions)
	if err != nil {
		run.Note("the model's dimensions in the manifest cannot be read: " + err.Error())
		return nil
	}
	return m
}

// quantizationIn returns the format that a model's name has in it, or "".
func quantizationIn(name string) string {
	found := quantizationName.FindStringSubmatch(name)
	if found == nil {
		return ""
	}
	return found[1]
}

// cardsInUse returns the cards that an engine put memory on. One that shares the host's memory does not tell.
func cardsInUse(cards []traces.GPU) []traces.GPU {
	return slices.DeleteFunc(slices.Clone(cards), func(card traces.GPU) bool {
		return !cardWasUsed(card) && card.TotalBytes > 0
	})
}

// peaksOfCards returns the peaks of some cards, or nil unless all are of one kind that is known.
func peaksOfCards(cards []traces.GPU) *hardware.Peaks {
	if len(cards) == 0 || slices.ContainsFunc(cards, func(card traces.GPU) bool { return card.Name != cards[0].Name }) {
		return nil
	}
	peaks, known := hardware.Lookup(cards[0].Name)
	if !known {
		return nil
	}
	return &peaks
}

// LeastStep returns the time that a run's GPUs need to read its model's weights for one token. It returns 0 unless the
// run stores both, or if the engine speculates and so can give several tokens in that time.
func LeastStep(run *traces.Trace) time.Duration {
	s := served{}.with(run)
	if s.model == nil || s.peaks == nil || s.speculative {
		return 0
	}
	oneToken := model.Work{Requests: 1, Tokens: 1, Logits: 1}
	floor, _ := s.peaks.Floor(model.Total(s.model.EvenCost(oneToken, s.split)))
	return time.Duration(floor)
}
