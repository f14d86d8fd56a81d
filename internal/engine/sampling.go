package engine

import "github.com/reprise/reprise/traces"

// Neutral is a sampling field, with the value at which it has no effect.
type Neutral struct {
	Field string
	// Value is a JSON number.
	Value string
}

// Sampling lists, for each route, the fields beside temperature and top_p that an engine would otherwise take from the
// model's configuration or from defaults of its own.
type Sampling map[traces.Dialect][]Neutral

// These turn off a filter or a penalty. Engines differ in how they spell "no top_k" and the penalty for repetition.
var (
	topKOffAtMinusOne   = Neutral{"top_k", "-1"}
	topKOffAtZero       = Neutral{"top_k", "0"}
	noMinP              = Neutral{"min_p", "0"}
	noRepetitionPenalty = Neutral{"repetition_penalty", "1"}
	noRepeatPenalty     = Neutral{"repeat_penalty", "1"}
	noPresencePenalty   = Neutral{"presence_penalty", "0"}
	noFrequencyPenalty  = Neutral{"frequency_penalty", "0"}
)

var (
	// generationConfig turns off what engines read from a model's generation_config.json.
	generationConfig = []Neutral{topKOffAtMinusOne, noMinP, noRepetitionPenalty}
	// ggmlSamplers turns off what llama.cpp and Ollama take from their defaults, a GGUF file or a Modelfile.
	ggmlSamplers = []Neutral{topKOffAtZero, noMinP, noRepeatPenalty, noPresencePenalty, noFrequencyPenalty}
)
