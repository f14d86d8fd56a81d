package compose

import (
	"cmp"
	"strconv"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// These are fields that a replay adds, and that a target may turn out to refuse.
const (
	IgnoreEOS     = "ignore_eos"
	MaxTokens     = "max_tokens"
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
		d.set(StreamOptions, rawjson.Value(cmp.Or(d.Kind.StreamOptions, `{"include_usage":true}`)))
	}
	// An engine whose Responses API has ignore_eos has its other fields there too.
	if isChatOrCompletions(d.Dialect) || d.Dialect == traces.OpenAIResponses && d.Pins(d.Dialect) {
		d.setSalt()
	}
}

// withGeneration returns the settings that govern generation, as the target should get them.
func (d *draft) withGeneration(settings rawjson.Object, route route) rawjson.Object {
	settings = d.withLength(settings, d.limitField(route))
	settings = d.withSampling(settings)
	if d.Dialect == traces.TGIGenerate {
		// The details hold the token counts. Those of the input cannot be streamed.
		settings = settings.With("details", rawjson.True).Without("decoder_input_details")
	}
	return settings
}

// setSalt sets the engine's own salt, if it has one. A mark in the text leaves the start of the chat template in the
// cache, and that salt does not.
func (d *draft) setSalt() {
	field := d.Kind.SaltField
	if field == "" || !d.Salted {
		return
	}
	var recordedSalt []byte // It may be of any shape.
	d.fields.Get(field).Text(func(piece []byte) { recordedSalt = append(recordedSalt, piece...) })
	d.set(field, rawjson.Quote(string(recordedSalt)+strconv.FormatUint(d.salt(), 36)))
}
