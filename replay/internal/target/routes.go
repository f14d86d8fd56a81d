package target

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/traces"
)

// routeOutcomes holds the outcome of each route that was probed, which is nil for one that works.
type routeOutcomes map[traces.Dialect]error

// checkRoutes finds, for each dialect of the trace, a route that answers.
func (p *Preflight) checkRoutes(ctx context.Context) error {
	outcomes := routeOutcomes{}
	for _, dialect := range p.needs.Recorded {
		if err := p.findRoute(ctx, p.candidates(dialect, false), outcomes); err != nil {
			return err
		}
	}
	for _, dialect := range p.needs.MadeUp {
		if err := p.findRoute(ctx, p.candidates(dialect, true), outcomes); err != nil {
			return err
		}
	}
	return nil
}

// settleRoutes tries the routes that were passed over for chat in order to pin, if chat has since refused that. It then
// rules out the routes that were never tried.
func (p *Preflight) settleRoutes(ctx context.Context) error {
	for _, dialect := range p.needs.Recorded {
		if slices.Contains(p.ProbedRoutes, dialect) || p.needsTranslation(dialect) {
			continue
		}
		// Chat has taken the key, so a route that does not is only closed.
		err := p.findRoute(ctx, []traces.Dialect{dialect}, routeOutcomes{})
		if ignoreRefusal(err) != nil && !errors.Is(err, ErrUnauthorized) {
			return err
		}
		if err := p.checkPinningOn(ctx, dialect); err != nil {
			return err
		}
	}
	// Rows beyond the survey may have other dialects. Of the routes that were not probed, only OpenAI's are relied on.
	for dialect := range probeBodies {
		if !slices.Contains(p.ProbedRoutes, dialect) && !engine.Generic.Serves(dialect) {
			p.MissingRoutes = append(p.MissingRoutes, dialect)
		}
	}
	return nil
}

// needsTranslation reports whether the trace's requests of a dialect would go to another route.
func (p *Preflight) needsTranslation(dialect traces.Dialect) bool {
	composer := compose.Composer{Abilities: p.Abilities, Policy: p.needs.Policy}
	return composer.NeedsTranslation(dialect)
}

// findRoute probes the candidates in order, until one works. If the engine refuses them all, it returns the first
// refusal. No route is probed twice.
func (p *Preflight) findRoute(ctx context.Context, candidates []traces.Dialect, outcomes routeOutcomes) error {
	var firstRefusal error
	for _, dialect := range candidates {
		err, probed := outcomes[dialect]
		if !probed {
			err = p.tryRoute(ctx, dialect)
			outcomes[dialect] = err
			if err != nil {
				p.MissingRoutes = append(p.MissingRoutes, dialect)
			}
		}
		if err == nil || !isRefusal(err) {
			return err
		}
		firstRefusal = cmp.Or(firstRefusal, err)
	}
	return firstRefusal
}

// candidates returns the routes that could carry the rows of a dialect, the best first.
func (p *Preflight) candidates(dialect traces.Dialect, madeUp bool) []traces.Dialect {
	if p.needs.Verbatim {
		return []traces.Dialect{dialect}
	}
	fallbacks := fallbacksFor(dialect, madeUp)
	if madeUp || !p.Serves(dialect) {
		return fallbacks
	}
	if p.needsTranslation(dialect) {
		return slices.Insert(fallbacks, 1, dialect) // Chat is better, but the dialect's own route will do.
	}
	return slices.Insert(fallbacks, 0, dialect)
}

// fallbacksFor returns the routes of OpenAI's that can stand in for a dialect's own.
func fallbacksFor(dialect traces.Dialect, madeUp bool) []traces.Dialect {
	hasBarePrompt := dialect == traces.LlamaCppCompletion ||
		dialect == traces.TGIGenerate ||
		dialect == traces.SGLangGenerate
	switch {
	case wire.Embeds(dialect):
		return []traces.Dialect{traces.OpenAIEmbeddings}
	case madeUp || hasBarePrompt:
		return []traces.Dialect{traces.OpenAIChat, traces.OpenAICompletions}
	default:
		return []traces.Dialect{traces.OpenAIChat}
	}
}

// tryRoute probes a dialect's route, and adds it to the working ones if it answers.
func (p *Preflight) tryRoute(ctx context.Context, dialect traces.Dialect) error {
	if probeBodies[dialect] == "" || !p.Serves(dialect) {
		path := cmp.Or(compose.Path(dialect), string(dialect))
		return &probeError{path: path, message: "this kind of engine has no such route"}
	}
	row, err := p.greet(ctx, dialect)
	if err != nil {
		return err
	}
	p.workingRoutes = append(p.workingRoutes, dialect)
	if p.probeRoute == "" {
		p.probeRoute = dialect
		p.FirstReplyAt = time.Now()
	}
	usage := row.Reply.Usage
	hasNoCounts := !usage.Input.Valid && !usage.Output.Valid
	if hasNoCounts || usage.OutputEstimated {
		p.addNote("the engine reports no token counts on " + compose.Path(dialect) + ", so they are estimated")
	}
	if slices.Contains(p.Kind.FixedSampling, dialect) {
		p.addNote("on " + compose.Path(dialect) + " the engine keeps its own defaults for some of top_k, " +
			"min_p and the penalty for repetition, so it may not sample as other engines do")
	}
	return nil
}

// greet sends a route its first probe. A server of an unknown kind may break on the engines' own sampling fields, and
// not just refuse them, so it is then tried without them.
func (p *Preflight) greet(ctx context.Context, dialect traces.Dialect) (*traces.Row, error) {
	p.ProbedRoutes = append(p.ProbedRoutes, dialect)
	pr := newProbe(dialect, greeting)
	row, err := p.send(ctx, pr)
	neutrals := p.Kind.Sampling[dialect]
	broke := hasStatus(err, http.StatusOK, http.StatusInternalServerError)
	if !broke || p.Kind != engine.Generic || len(neutrals) == 0 {
		return row, err
	}
	for _, neutral := range neutrals {
		p.Refusals = append(p.Refusals, compose.Refusal{Route: dialect, Field: neutral.Field, Only: neutral.Value})
	}
	return p.send(ctx, pr)
}
