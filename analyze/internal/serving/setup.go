package serving

import (
	"cmp"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// ReadSetup returns how an engine was set up, by a run and a log. Either may be nil. What the run stored counts
// first, and its later rounds before its earlier ones.
func ReadSetup(run *traces.Trace, log *engine.Log) traces.Setup {
	var setup traces.Setup
	if run != nil {
		setup = engine.StoredSetup(run.Manifests())
	}
	if log == nil {
		return setup
	}
	// A log tells the weights from the KV cache, and Ollama's route does not.
	setup.CPUWeightShare = cmp.Or(log.Setup.CPUWeightShare, setup.CPUWeightShare)
	return setup.Or(log.Setup)
}
