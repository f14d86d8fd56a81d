package serving

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

func init() { register("weights_on_cpu", findWeightsOnCPU) }

// findWeightsOnCPU goes by the setup, which shows where the weights are and not what that costs.
func findWeightsOnCPU(j *judge) *Finding {
	if j.Log == nil {
		return findOllamaOnCPU(j)
	}
	if !j.Log.Weights.Displaced {
		return nil
	}
	log := j.Log
	need := engine.Need{Deployment: j.Deployment, Current: int64(log.Offloaded), Wanted: int64(log.Layers)}
	f := &Finding{
		Title:    "Some of the model's weights are on the CPU",
		Evidence: describeWeights(log),
		Advice:   log.Weights.Advice,
		GainOf:   NoMeasure,
		Changes:  log.Engine.Changes("weights_on_cpu", need),
	}
	share := log.Setup.CPUWeightShare
	if share == nil {
		return f
	}
	f.Title = fmt.Sprintf("%.0f%% of the model's weights are on the CPU", max(1, 100**share))
	f.Weight = j.weighOffloading(*share)
	return f
}

// findOllamaOnCPU goes by what Ollama's route said. A model that is wholly on the CPU may have no GPU to go to.
func findOllamaOnCPU(j *judge) *Finding {
	share := j.Setup.CPUWeightShare
	if j.Kind != engine.Ollama || share == nil || *share <= 0 || *share >= 1 {
		return nil
	}
	// The share of a launched engine came from its log, and may be only the embeddings.
	wasLaunched := func(m traces.Manifest) bool { return m.Engine.Launch != nil }
	if j.Run.Trace == nil || slices.ContainsFunc(j.Run.Trace.Manifests(), wasLaunched) {
		return nil
	}
	percent := max(1, 100**share)
	return &Finding{
		Title:    fmt.Sprintf("About %.0f%% of the model's weights are on the CPU", percent),
		Evidence: fmt.Sprintf("Ollama's /api/ps puts %.0f%% of the model and its KV cache in host memory.", percent),
		Advice:   engine.OllamaOffloadAdvice,
		GainOf:   NoMeasure,
		Weight:   j.weighOffloading(*share),
	}
}

// weighOffloading ranks a share of the weights on the CPU. A profile prices that work in findings of its own, which
// then come first.
func (j *judge) weighOffloading(share float64) float64 {
	if j.Profiled {
		return 0
	}
	return share
}

func describeWeights(log *engine.Log) string {
	weights := log.Weights
	text := "The log shows weights kept in the host's memory."
	if weights.OnCPU > 0 {
		text = fmt.Sprintf("The log shows %s of weights in host memory, and %s in GPU memory.",
			humanize.IBytes(uint64(weights.OnCPU)), humanize.IBytes(uint64(weights.OnGPU)))
	}
	switch {
	case log.PartlyOffloaded():
		text += fmt.Sprintf(" %d of %d layers are offloaded to the GPU.", log.Offloaded, log.Layers)
	case log.Layers > 0:
		text += fmt.Sprintf(" All %d layers count as offloaded, but an override keeps some of their tensors on the CPU.",
			log.Layers)
	}
	return text
}
