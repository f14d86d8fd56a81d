package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/prose"
	"github.com/reprise/reprise/traces"
)

// Needs is what a trace asks of a target.
type Needs struct {
	// Policy is how the trace's requests will be changed.
	compose.Policy
	// Recorded lists the dialects of the rows that are sent with their text.
	Recorded []traces.Dialect
	// MadeUp lists the dialects of the rows whose text is made up.
	MadeUp []traces.Dialect
	// Tools is set if any request offers tools, and TokenIDs if any prompt is a list of token ids.
	Tools, TokenIDs bool
	// Samples holds the settings that the trace's requests have.
	Samples Samples
	// Model is the model that most rows name.
	Model string
	// ChosenModel is the model that the user gave for all rows. It is empty if there is none.
	ChosenModel string
	// Timeout bounds each probe. Zero means no limit.
	Timeout time.Duration
	// NoProbes makes the preflight send no probes, and trust what is known of the engine's kind.
	NoProbes bool
	// OnWait, unless nil, is told when the preflight first waits out a rate limit.
	OnWait func(warning string)
	// NoMetrics makes the preflight look for no metrics, since they are read elsewhere.
	NoMetrics bool
}

// Preflight is what a target turned out to be able to do. It is learned from probes, which are small requests of our
// own. No probe has text from the trace, so none warms the cache for a measured prompt.
type Preflight struct {
	compose.Abilities
	// Engine describes the engine for a manifest.
	Engine traces.Engine
	// MetricsRoute is where the engine shows its metrics. It is empty if it shows none.
	MetricsRoute string
	// FirstReplyAt is when the first probe's reply ended. It is zero if no probe was sent.
	FirstReplyAt time.Time
	// SawCacheHit is set if the engine served part of a repeated probe from its cache.
	SawCacheHit bool
	// Notes say what the engine cannot do, and which setting would change that.
	Notes []string

	server *Server
	needs  Needs
	// workingRoutes lists the routes that answered a probe.
	workingRoutes []traces.Dialect
	// probeRoute is the first of those, which later probes use. It is empty if there is none.
	probeRoute traces.Dialect
	// accepted lists the values of each field that a probe succeeded with, as their variants.
	accepted map[routeField][]string
	// wasRateLimited is set once a probe of the preflight has had to wait.
	wasRateLimited bool
	// hasEnded is set once nothing more is learned, so that probes may be sent concurrently.
	hasEnded bool
}

// Check runs a preflight, once [Server.Detect] has succeeded. It fails if the target cannot serve the trace.
func (s *Server) Check(ctx context.Context, needs Needs) (*Preflight, error) {
	p, err := s.check(ctx, needs)
	// A hosted API that shows no list of models is known only by the way in which it takes the key.
	for _, kind := range s.untriedHosts {
		if !errors.Is(err, ErrUnauthorized) {
			break
		}
		before := s.Kind
		s.Kind = kind
		found, hostedErr := s.check(ctx, needs)
		if hostedErr == nil || hasStatus(hostedErr, http.StatusBadRequest) || errors.Is(hostedErr, errRateLimited) {
			return found, hostedErr
		}
		s.Kind = before
	}
	return p, err
}

func (s *Server) check(ctx context.Context, needs Needs) (*Preflight, error) {
	p := &Preflight{
		Abilities: compose.Abilities{
			Kind:           s.Kind,
			UnpinnedRoutes: needs.Samples.UnpinnedRoutes(s.Kind),
			Prose:          prose.Uncalibrated(),
			TemplateTokens: map[traces.Dialect]int64{},
		},
		Engine:   s.Describe(),
		server:   s,
		needs:    needs,
		accepted: map[routeField][]string{},
	}
	if err := p.chooseModel(s.servedModels()); err != nil {
		return nil, err
	}
	if needs.NoProbes {
		p.trustKind()
	} else if err := p.sendProbes(ctx); err != nil {
		return nil, p.withHint(err)
	}
	p.hasEnded = true
	// These come after the probes, since some engines know them only once a request has loaded the model.
	p.ContextTokens = max(0, s.lookUp(ctx, s.Kind.Context, p.Engine.Model).Int())
	p.Engine.ContextTokens = p.ContextTokens
	p.Engine.Quantization = s.lookUpText(ctx, s.Kind.Quantization, p.Engine.Model)
	if !needs.NoMetrics {
		p.findMetrics(ctx)
	}
	return p, ctx.Err()
}

func (p *Preflight) sendProbes(ctx context.Context) error {
	steps := []func(context.Context) error{
		p.checkRoutes,
		p.checkPinning,
		p.settleRoutes,
		p.checkTools,
		p.checkFields,
		p.checkTokenIDs,
		p.calibrate,
		p.checkCache,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Preflight) addNote(text string) { p.Notes = append(p.Notes, text) }

// adviceFor returns the end of a sentence that names a setting of the engine, or "" if the setting is not known.
func adviceFor(setting string) string {
	if setting == "" {
		return ""
	}
	return "; start it with " + setting
}

// trustKind takes the engine to have just the routes of its kind.
func (p *Preflight) trustKind() {
	p.addNote("the preflight was skipped, so the engine's routes and pinning are assumed, " +
		"and made-up prompts are not calibrated")
	for dialect := range probeBodies {
		if !p.Kind.Serves(dialect) {
			p.MissingRoutes = append(p.MissingRoutes, dialect)
		}
	}
}

// chooseModel decides, given the models that the engine lists, which to ask for and which to name in the manifest.
func (p *Preflight) chooseModel(listed []string) error {
	recorded := asListed(p.needs.Model, listed)
	switch {
	case p.needs.Verbatim:
		p.Engine.Model = recorded
	case p.needs.ChosenModel != "":
		p.Model = p.needs.ChosenModel
		p.Engine.Model = asListed(p.needs.ChosenModel, listed)
	case len(listed) == 1:
		p.Model = cmp.Or(p.Kind.Model, listed[0])
		p.Engine.Model = listed[0]
	case len(listed) == 0:
		p.Model = p.Kind.Model
		p.Engine.Model = recorded
	case slices.Contains(listed, recorded):
		p.Model = recorded
		p.Engine.Model = recorded
		for _, name := range listed {
			p.Models = append(p.Models, name, strings.TrimSuffix(name, engine.DefaultTag))
		}
	default:
		const maxShown = 10
		return fmt.Errorf("it serves %d models, and the trace names none of them; give --model with one of %s",
			len(listed), strings.Join(listed[:min(len(listed), maxShown)], ", "))
	}
	return nil
}

// asListed returns the name of a model with the default tag, if the engine lists it so.
func asListed(name string, listed []string) string {
	if slices.Contains(listed, name+engine.DefaultTag) {
		return name + engine.DefaultTag
	}
	return name
}

func (p *Preflight) findMetrics(ctx context.Context) {
	routes := p.Kind.Metrics.Routes
	for _, route := range routes {
		got, err := p.server.query(ctx, route, nil)
		if err != nil || got.status != http.StatusOK {
			continue
		}
		if p.server.isRouters(got.body) {
			p.addNote("this is a router that holds up every request while its metrics are read, " +
				"so they are not, and the run has no queue or KV figures; give --metrics-url for each worker")
			return
		}
		if _, ok := p.server.sampleOf(got.body); ok {
			p.MetricsRoute = route
			return
		}
	}
	if len(routes) > 0 {
		advice := adviceFor(p.Kind.Settings.Metrics)
		p.addNote("the engine shows no metrics, so the run has no queue or KV figures" + advice)
	}
}
