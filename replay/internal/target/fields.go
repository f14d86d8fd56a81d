package target

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

// These bound the probes that try a trace's own fields.
const (
	// maxSamples is the most that there are.
	maxSamples = 48
	// maxVariedSamples is the number from which on only a new field makes a sample, and no new value or combination.
	maxVariedSamples = 16
	// maxVariants is the most values of one field that make a sample.
	maxVariants = 4
)

// Samples holds the settings of a few requests, which together have each field that a trace has. It has none of their
// prompts. The zero value is empty.
type Samples struct {
	samples []sample
	// variants lists the values that the samples have of each field.
	variants map[routeField][]string
	// hasRichResponses is set if a request of the Responses API has what only OpenAI serves in full.
	hasRichResponses bool
}

// sample is the settings of one recorded request.
type sample struct {
	dialect  traces.Dialect
	settings rawjson.Object
	model    string
	// headers may switch on some of the fields, as anthropic-beta does.
	headers []string
}

// names returns the names of the sample's fields in order.
func (s sample) names() []string {
	var names []string
	for _, field := range s.settings {
		names = append(names, field.Name)
	}
	slices.Sort(names)
	return names
}

// Add keeps the settings of a row with a body, if they have a new field, a new value, or a new combination of fields
// and model.
func (s *Samples) Add(row *traces.Row) {
	dialect := row.Request.Dialect
	if dialect == traces.OpenAIResponses && !s.hasRichResponses {
		s.hasRichResponses = isRich(row.Request.Body)
	}
	wasInvalid := row.Reply.Status == http.StatusBadRequest || row.Reply.Status == http.StatusUnprocessableEntity
	if len(s.samples) == maxSamples || probeBodies[dialect] == "" || wasInvalid {
		return
	}
	next := sample{
		dialect:  dialect,
		settings: compose.Settings(dialect, row.Request.Body),
		model:    row.Request.Model,
		headers:  row.Request.Headers,
	}
	if !s.lacks(next) {
		return
	}
	s.samples = append(s.samples, next)
	if s.variants == nil {
		s.variants = map[routeField][]string{}
	}
	for _, field := range next.settings {
		key := routeField{dialect, field.Name}
		if variant := compose.Variant(field.Value); !slices.Contains(s.variants[key], variant) {
			s.variants[key] = append(s.variants[key], variant)
		}
	}
}

// isRich reports whether a body of the Responses API has or asks for encrypted reasoning, or has a tool that is no
// function.
func isRich(body []byte) bool {
	for tool := range rawjson.Parse(body).Object().Get("tools").Elements() {
		if tool.Object().Get("type").String() != "function" {
			return true
		}
	}
	return bytes.Contains(body, []byte("encrypted_content"))
}

// UnpinnedRoutes returns the routes that an engine could pin on, but that cannot carry the trace. Chat replaces them.
func (s *Samples) UnpinnedRoutes(kind *engine.Kind) []traces.Dialect {
	if kind.PlainResponsesOnly && s.hasRichResponses {
		return []traces.Dialect{traces.OpenAIResponses}
	}
	return nil
}

// lacks reports whether a sample would try something that the others do not.
func (s *Samples) lacks(next sample) bool {
	hasRoom := len(s.samples) < maxVariedSamples
	for _, field := range next.settings {
		tried := s.variants[routeField{next.dialect, field.Name}]
		wantsMore := hasRoom && len(tried) < maxVariants && !compose.IsLabel(field.Name)
		if len(tried) == 0 || wantsMore && !slices.Contains(tried, compose.Variant(field.Value)) {
			return true
		}
	}
	names := next.names()
	return hasRoom && !slices.ContainsFunc(s.samples, func(other sample) bool {
		return other.dialect == next.dialect && other.model == next.model && slices.Equal(other.names(), names)
	})
}

// offerTools reports whether any of the requests offers tools.
func (s *Samples) offerTools() bool {
	return slices.ContainsFunc(s.samples, func(each sample) bool { return each.settings.Get("tools") != nil })
}

// probeWithSettings returns the smallest request of a dialect, with the settings added.
func probeWithSettings(dialect traces.Dialect, settings rawjson.Object) probe {
	pr := newProbe(dialect, "Say hello in JSON.") // OpenAI's JSON mode wants the word in the prompt.
	fields := rawjson.Parse(pr.Request.Body).Object()
	for _, field := range settings {
		fields = fields.With(field.Name, field.Value)
	}
	pr.Request.Body = fields.Value()
	return pr
}

// checkFields tries the trace's own fields on a prompt of ours. What the target refuses is left out of the run, whose
// requests then say so.
func (p *Preflight) checkFields(ctx context.Context) error {
	var probes []probe
	for _, s := range p.needs.Samples.samples {
		if pr, ok := p.probeOf(s); ok {
			probes = append(probes, pr)
		}
	}
	for _, pr := range probes {
		// A refusal that no field explains is left to the run, since it may be about the probe's prompt.
		_, err := p.send(ctx, pr)
		if ignoreRefusal(err) != nil && !errors.Is(err, translate.ErrNoTranslation) {
			return err
		}
	}
	if err := p.checkGreedy(ctx); err != nil {
		return err
	}
	p.widenRefusals()
	p.describeDropped(probes)
	return nil
}

// probeOf returns the probe that tries a sample. ok is false if there is nothing to learn from it.
func (p *Preflight) probeOf(s sample) (pr probe, ok bool) {
	// An engine's own API has only its own fields, and some of those unload the model.
	if isNative(s.dialect) && !p.needsTranslation(s.dialect) {
		return probe{}, false
	}
	pr = probeWithSettings(s.dialect, s.settings)
	pr.Request.Headers = s.headers
	pr.LiveReplies = p.needs.LiveReplies
	// Each model of a hosted API has rules of its own. An engine would have to load the other model.
	if p.isHosted() && p.ModelFor(s.model) != p.ModelFor(p.needs.Model) {
		pr.Request.Model = s.model
	}
	if p.needs.Pin {
		pr = pr.pinnedTo(1)
	}
	// The Responses API may refuse that limit, which its first probe did not have.
	return pr, len(s.settings) > 0 || pr.Request.Model != "" || s.dialect == traces.OpenAIResponses
}

// checkGreedy tries a temperature of 0 on a hosted API, since later probes may ask for it. Reasoning models take no
// temperature but 1.
func (p *Preflight) checkGreedy(ctx context.Context) error {
	route := p.probeRoute
	if !p.isHosted() || route == "" || wire.Embeds(route) {
		return nil
	}
	greedy := rawjson.Object{}.With(compose.Temperature, rawjson.Number(0))
	_, err := p.send(ctx, probeWithSettings(route, greedy))
	return ignoreRefusal(err)
}

// widenRefusals makes each refused value of a field stand for all its values that no probe succeeded with, since the
// trace may have any. That a value of ours was refused says nothing of the trace's, if one of those was taken.
func (p *Preflight) widenRefusals() {
	refused := map[routeField][]string{}
	for _, refusal := range p.Refusals {
		key := routeField{refusal.Route, refusal.Field}
		refused[key] = append(refused[key], refusal.Only)
	}
	for i := range p.Refusals {
		refusal := &p.Refusals[i]
		key := routeField{refusal.Route, refusal.Field}
		taken := slices.DeleteFunc(slices.Clone(p.accepted[key]), func(variant string) bool {
			return slices.Contains(refused[key], variant)
		})
		if refusal.Only != "" && (len(taken) == 0 || !p.isOurs(refusal)) {
			refusal.Only = ""
			refusal.Except = taken
		}
	}
}

// isOurs reports whether a refusal is of a value that a replay adds to turn sampling off.
func (p *Preflight) isOurs(refusal *compose.Refusal) bool {
	neutral := engine.Neutral{Field: refusal.Field, Value: refusal.Only}
	return slices.Contains(p.Kind.Sampling[refusal.Route], neutral) ||
		neutral == engine.Neutral{Field: compose.TopP, Value: "1"}
}

// describeDropped says, before the run, which fields of the probes the target will not get.
func (p *Preflight) describeDropped(probes []probe) {
	var dropped []string
	for _, pr := range probes {
		request, err := p.compose(pr)
		if err != nil {
			continue
		}
		for _, name := range request.Dropped {
			dropped = append(dropped, translate.SafeName(name))
		}
	}
	if len(dropped) == 0 {
		return
	}
	slices.Sort(dropped)
	dropped = slices.Compact(dropped)
	names := strings.Join(dropped, ", ")
	if p.needs.Verbatim {
		p.addNote("the engine refuses fields of the trace that --verbatim sends, so those requests will fail: " + names)
		return
	}
	work := slices.DeleteFunc(dropped, func(name string) bool { return !compose.AddsWork(name) })
	p.Engine.RefusedWork = strings.Join(work, ",")
	if len(work) > 0 {
		p.addNote("the engine refuses " + strings.Join(work, " and ") +
			", so it will do less work than an engine that takes all of the trace")
	}
}

// isNative reports whether a dialect is the API of one engine.
func isNative(dialect traces.Dialect) bool {
	isHosted := dialect == traces.OpenAIResponses || dialect == traces.AnthropicMessages
	return !isHosted && !engine.Generic.Serves(dialect)
}
