package compose

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

// These are fields that a replay adds, and that a target may turn out to refuse.
const (
	IgnoreEOS     = "ignore_eos"
	MinTokens     = "min_tokens"
	StreamOptions = "stream_options"
)

// adaptSettings sets the model, the length, the sampling and the streaming.
func (d *draft) adaptSettings() {
	route := routes[d.Dialect]
	model := d.ModelFor(d.turn.Request.Model)
	if model != "" && !route.omitsModel {
		d.set("model", rawjson.Quote(model))
	}
	if wire.Embeds(d.Dialect) {
		// Ollama's older route calls the input a prompt.
		if prompt := d.fields.Get("prompt"); prompt != nil {
			d.fields = d.fields.Without("prompt").With("input", prompt)
		}
		return
	}
	if route.settings == "" {
		d.fields = d.withGeneration(d.fields, route)
	} else {
		nested := d.fields.Get(route.settings).Object()
		d.set(route.settings, d.withGeneration(nested, route).Value())
	}
	d.set("stream", rawjson.True)
	if d.Unique && d.Kind.CacheSwitch != "" {
		d.set(d.Kind.CacheSwitch, rawjson.Value("false"))
	}
	if isChatOrCompletions(d.Dialect) {
		d.adaptOpenAI()
	}
}

// withGeneration returns the settings that govern generation, as the target should get them.
func (d *draft) withGeneration(settings rawjson.Object, route route) rawjson.Object {
	settings = d.withLength(settings, route.limit)
	settings = d.withSampling(settings)
	if d.Dialect == traces.TGIGenerate {
		// The details hold the token counts. Those of the input cannot be streamed.
		settings = settings.With("details", rawjson.True).Without("decoder_input_details")
	}
	return settings
}

// withSampling gives OpenAI's defaults to a request that leaves the sampling open, since each engine has its own.
func (d *draft) withSampling(settings rawjson.Object) rawjson.Object {
	for _, name := range []string{"temperature", "top_p"} {
		if settings.Get(name) == nil {
			settings = settings.With(name, rawjson.Number(1))
		}
	}
	topP, isWhole := settings.Get("top_p").Int()
	if d.Kind.RefusesFullTopP && isWhole && topP == 1 {
		return settings.Without("top_p")
	}
	return settings
}

// adaptOpenAI asks for usage, sets the engine's own salt, and drops the fields that the engine refuses.
func (d *draft) adaptOpenAI() {
	d.set(StreamOptions, rawjson.Value(cmp.Or(d.Kind.StreamOptions, `{"include_usage":true}`)))
	// A mark in the text leaves the start of the chat template in the cache. The engine's own salt does not.
	if field := d.Kind.SaltField; field != "" && d.Salted {
		var recordedSalt []byte // It may be of any shape.
		d.fields.Get(field).Text(func(piece []byte) { recordedSalt = append(recordedSalt, piece...) })
		d.set(field, rawjson.Quote(string(recordedSalt)+strconv.FormatUint(d.salt(), 36)))
	}
	d.fields = d.fields.Without(d.RefusedFields...)
	if d.Kind.Accepts == nil {
		return
	}
	for _, field := range d.fields {
		if !slices.Contains(d.Kind.Accepts, field.Name) {
			d.fields = d.fields.Without(field.Name)
			d.noteChange("were sent without the field " + translate.SafeName(field.Name) + ", which the engine refuses")
		}
	}
}
