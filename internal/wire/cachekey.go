package wire

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/rawjson"
)

// CacheKey returns what, besides the model, keeps the request from sharing cached blocks with one that has the same
// prompt. It is empty for most requests.
func (r Request) CacheKey() []byte {
	fields := r.fields
	// A salt has no label, so that its hashes are those of the traces that are already stored.
	key := appendKeyPart(nil, "", fields.Get("cache_salt"))
	key = appendKeyPart(key, "\x00extra key\x00", fields.Get("extra_key"))
	key = appendKeyPart(key, "\x00adapter\x00", fields.Get("lora_path", "lora_request"))
	key = appendKeyPart(key, "\x00adapter\x00", fields.Get("parameters").Object().Get("adapter_id"))
	key = appendKeyPart(key, "\x00adapter\x00", adapterScales(fields.Get("lora")))
	key = appendKeyPart(key, "\x00template\x00", fields.Get("chat_template"))
	// The templates that take an effort write it at the very start of the prompt.
	return appendKeyPart(key, "\x00effort\x00", r.reasoningEffort())
}

// reasoningEffort returns the effort that the request asks for in any of its places, or nil.
func (r Request) reasoningEffort() rawjson.Value {
	if effort := r.fields.Get("chat_template_kwargs").Object().Get("reasoning_effort"); effort != nil {
		return effort
	}
	if effort := r.fields.Get("reasoning").Object().Get("effort"); effort != nil {
		return effort
	}
	return r.fields.Get("reasoning_effort")
}

// appendKeyPart appends a label and a value of any shape, unless the value is missing or empty.
func appendKeyPart(key []byte, label string, value rawjson.Value) []byte {
	if !value.Exists() {
		return key
	}
	var text []byte
	value.Text(func(piece []byte) { text = append(text, piece...) })
	if len(text) == 0 || value.IsArray() && string(text) == "[]" {
		return key
	}
	return append(append(key, label...), text...)
}

// adapterScales returns llama.cpp's list of adapters in a form that does not depend on their order or on how their
// scales are spelled. Any other value stays as it is.
func adapterScales(adapters rawjson.Value) rawjson.Value {
	var scales []string
	listed := false
	for adapter := range adapters.Elements() {
		fields := adapter.Object()
		scale, err := strconv.ParseFloat(string(fields.Get("scale")), 64)
		if err != nil {
			return adapters
		}
		listed = true
		if scale != 0 { // An adapter that the list leaves out has the scale 0.
			scales = append(scales, fmt.Sprint(string(fields.Get("id")), " at ", scale))
		}
	}
	if !listed {
		return adapters
	}
	slices.Sort(scales)
	return rawjson.Quote(fmt.Sprint("scales ", scales))
}

// CutAttribution splits a JSON string into the line with which Claude Code opens its system prompt, and a copy of the
// rest. line is nil if the text does not start with one, and rest is nil if nothing follows it.
func CutAttribution(text rawjson.Value) (line []byte, rest rawjson.Value) {
	const maxLineBytes = 512
	if !IsAttribution(text) {
		return nil, nil
	}
	line, after, _ := bytes.Cut(text[1:], []byte(`\n`))
	if len(line) > maxLineBytes {
		return nil, nil
	}
	if len(after) > len(`"`) {
		rest = slices.Concat([]byte(`"`), after)
	}
	return line, rest
}

// IsAttribution reports whether text starts with the line with which Claude Code opens its system prompt. That varies
// between requests, so engines take it out to keep their caches.
func IsAttribution(text rawjson.Value) bool {
	return bytes.HasPrefix(text, []byte(`"x-anthropic-billing-header`))
}
