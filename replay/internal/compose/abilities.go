package compose

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/prose"
	"github.com/reprise/reprise/traces"
)

// Abilities is what is known of a target: what its kind of engine should do, and what a preflight found.
type Abilities struct {
	// Kind is the kind of engine. It must not be nil.
	Kind *engine.Kind
	// Model is the name to ask for. Empty means the recorded one.
	Model string
	// Models lists the recorded names that are sent as they are, whatever Model says.
	Models []string
	// ContextTokens is the length of the engine's context. It is 0 if that is not known.
	ContextTokens int64

	// MissingRoutes lists the routes that the target must not be sent to, although its kind may have them.
	MissingRoutes []traces.Dialect
	// UnpinnedRoutes lists the routes that turned out to ignore pinning.
	UnpinnedRoutes []traces.Dialect
	// ProbedRoutes lists the routes that a preflight has tried.
	ProbedRoutes []traces.Dialect
	// MinTokensRoutes lists the routes that hold a reply to its length only if min_tokens goes with ignore_eos.
	MinTokensRoutes []traces.Dialect
	// Refusals lists what the target's routes turned out not to take.
	Refusals []Refusal

	// Prose writes made-up prompts. It must not be nil.
	Prose *prose.Writer
	// TemplateTokens holds, for each dialect, the tokens of a made-up prompt without words. A missing one counts as 0.
	TemplateTokens map[traces.Dialect]int64
	// TurnTokens is what a reply and the next message add to a prompt, beyond their words.
	TurnTokens int64
	// MarkTokens is what a cache mark adds to a prompt.
	MarkTokens int64
}

// Serves reports whether the target has a dialect's route. A server of an unknown kind is taken to have every route
// that was not found missing.
func (a *Abilities) Serves(dialect traces.Dialect) bool {
	if slices.Contains(a.MissingRoutes, dialect) {
		return false
	}
	return a.Kind == engine.Generic || a.Kind.Serves(dialect)
}

// Pins reports whether the target can be made to generate up to the limit on a dialect's route.
func (a *Abilities) Pins(dialect traces.Dialect) bool {
	if slices.Contains(a.UnpinnedRoutes, dialect) || a.Refuses(dialect, IgnoreEOS) {
		return false
	}
	return a.Serves(dialect) && slices.Contains(a.Kind.Pins, dialect)
}

// ModelFor returns the name to send in place of a recorded one.
func (a *Abilities) ModelFor(recorded string) string {
	if slices.Contains(a.Models, recorded) {
		return recorded
	}
	return cmp.Or(a.Model, recorded)
}

// SyntheticDialect returns the dialect that carries the made-up prompt for a row of the recorded dialect.
func (a *Abilities) SyntheticDialect(recorded traces.Dialect) traces.Dialect {
	switch {
	case wire.Embeds(recorded):
		return traces.OpenAIEmbeddings
	case a.Serves(traces.OpenAIChat):
		return traces.OpenAIChat
	default:
		return traces.OpenAICompletions
	}
}
