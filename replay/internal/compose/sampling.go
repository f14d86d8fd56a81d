package compose

import (
	"slices"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/rawjson"
)

// These are the sampling fields that every API has.
const (
	Temperature = "temperature"
	TopP        = "top_p"
)

// otherSpelling maps each name of the penalty for repetition to the other.
var otherSpelling = map[string]string{"repetition_penalty": "repeat_penalty", "repeat_penalty": "repetition_penalty"}

// withSampling gives OpenAI's defaults to a request that leaves the sampling open, since each engine has its own. Those
// defaults draw from the model's distribution as it is, without a filter or a penalty.
func (d *draft) withSampling(settings rawjson.Object) rawjson.Object {
	if d.Kind.Hosted {
		return settings // A hosted API has those defaults, and some of its models refuse to be told them.
	}
	for _, name := range []string{Temperature, TopP} {
		if settings.Get(name) == nil {
			settings = settings.With(name, rawjson.Number(1))
		}
	}
	if d.Kind.RefusesFullTopP && isOne(settings.Get(TopP)) {
		settings = settings.Without(TopP)
	}
	// A server of an unknown kind gets the engines' own fields only where a probe can find out if it takes them.
	if d.Kind == engine.Generic && !slices.Contains(d.ProbedRoutes, d.Dialect) {
		return settings
	}
	for _, neutral := range d.Kind.Sampling[d.Dialect] {
		settings = d.withNeutral(settings, neutral)
	}
	return settings
}

// withNeutral turns a filter or a penalty off, unless the request sets it. What the request sets is spelled as the
// engine wants it.
func (d *draft) withNeutral(settings rawjson.Object, neutral engine.Neutral) rawjson.Object {
	value := settings.Get(neutral.Field)
	other := otherSpelling[neutral.Field]
	if value == nil && other != "" {
		value = settings.Get(other)
		// A server of an unknown kind may be the one that reads the recorded name.
		if d.Kind != engine.Generic {
			settings = settings.Without(other)
		}
	}
	whole, isWhole := value.Int()
	isTopKOff := neutral.Field == "top_k" && isWhole && whole <= 0
	if value == nil || isTopKOff {
		value = rawjson.Value(neutral.Value)
	}
	return settings.With(neutral.Field, value)
}

func isOne(value rawjson.Value) bool {
	whole, isWhole := value.Int()
	return isWhole && whole == 1
}
