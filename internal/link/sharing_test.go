package link_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const sharingInput = 1000

// secondReuse returns the ideal reuse of the second of two requests, each of sharingInput tokens.
func secondReuse(dialect traces.Dialect, bodies ...string) (reused int64) {
	var cache link.Cache
	for _, body := range bodies {
		row := hashed(dialect, body, "")
		row.Request.Model = wire.ParseRequest(dialect, "", []byte(body)).Model
		row.Reply.Usage.Input = traces.Some[int64](sharingInput)
		reused = cache.Add(&row).Value
	}
	return reused
}

func TestWhatKeepsEqualPromptsFromSharing(t *testing.T) {
	for _, test := range []struct {
		first, second string
		shares        bool
	}{
		{`"model":"a"`, `"model":"b"`, false},
		{`"model":"a"`, `"model":"a:latest"`, true},
		{`"cache_salt":"a"`, `"cache_salt":"b"`, false},
		{`"cache_salt":["a"]`, `"cache_salt":["b"]`, false},
		{`"cache_salt":["a"]`, `"cache_salt":[ "a" ]`, true},
		{`"cache_salt":1`, `"cache_salt":2`, false},
		{`"cache_salt":""`, `"extra_key":null`, true},
		{`"cache_salt":"a","extra_key":"x"`, `"cache_salt":"a","extra_key":"y"`, false},
		{`"lora_path":"a"`, `"seed":1`, false},
		{`"lora_path":"a"`, `"lora_path":"a"`, true},
		{`"lora_request":{"lora_name":"a"}`, `"lora_request":{"lora_name":"b"}`, false},
		{`"parameters":{"adapter_id":"a"}`, `"parameters":{"adapter_id":"b"}`, false},
		{`"lora":[{"id":0,"scale":1}]`, `"lora":[{"id":0,"scale":0.5}]`, false},
		{`"lora":[{"id":0,"scale":1}]`, `"lora":[{"id":1,"scale":0},{"scale":1.0,"id":0}]`, true},
		{`"lora":[{"id":0,"scale":0}]`, `"lora":[]`, false},
		{`"lora":[]`, `"seed":1`, true},
		{`"chat_template":"a"`, `"chat_template":"b"`, false},
		{`"reasoning_effort":"low"`, `"reasoning":{"effort":"high"}`, false},
		{`"reasoning_effort":"low"`, `"chat_template_kwargs":{"reasoning_effort":"low"}`, true},
		{`"chat_template_kwargs":{"enable_thinking":false}`, `"seed":1`, true},
		{`"prompt_cache_key":"a","user":"a","temperature":0`, `"prompt_cache_key":"b","cache_prompt":false`, true},
	} {
		const format = `{%s,"messages":[{"role":"user","content":"Hello."}]}`
		got := secondReuse(traces.OpenAIChat, fmt.Sprintf(format, test.first), fmt.Sprintf(format, test.second))
		if (got == sharingInput) != test.shares {
			t.Errorf("%s after %s: %d tokens are reused", test.second, test.first, got)
		}
	}
}

func TestTheAttributionLineIsNoPartOfThePrompt(t *testing.T) {
	const line = `x-anthropic-billing-header: cc_version=2.1.NONCE; cch=NONCE;`
	const user = `{"role":"user","content":"Hello."}`
	const plain = `{"system":"Be brief.","messages":[` + user + `]}`
	for _, test := range []struct {
		dialect traces.Dialect
		body    string
		cut     bool
	}{
		{traces.AnthropicMessages, `{"system":[{"type":"text","text":"LINE"},{"type":"text","text":"Be brief."}],` +
			`"messages":[` + user + `]}`, true},
		{traces.AnthropicMessages, `{"system":"LINE\nBe brief.","messages":[` + user + `]}`, true},
		{traces.AnthropicMessages, `{"messages":[{"role":"system","content":"LINE\nBe brief."},` + user + `]}`, true},
		{traces.AnthropicMessages, `{"messages":[{"role":"user","content":"LINE"}]}`, false},
		{traces.OpenAIChat, `{"messages":[{"role":"system","content":"LINE\nBe brief."},` + user + `]}`, false},
	} {
		body := strings.Replace(test.body, "LINE", line, 1)
		first := strings.ReplaceAll(body, "NONCE", "a1")
		second := strings.ReplaceAll(body, "NONCE", "b2")
		if got := secondReuse(test.dialect, first, second); (got == sharingInput) != test.cut {
			t.Errorf("%s: %d tokens are reused", test.body, got)
		}
		row := hashed(test.dialect, first, "")
		if test.cut && row.Order.SystemHash != hashed(test.dialect, plain, "").Order.SystemHash {
			t.Errorf("%s: the system text is not that of %s", test.body, plain)
		}
		parts := link.Parts(wire.ParseRequest(test.dialect, "", []byte(first)))
		if end := parts[len(parts)-1].End; end != row.Request.Prefix.Length {
			t.Errorf("%s: the parts end at %d, and the hashes at %d", test.body, end, row.Request.Prefix.Length)
		}
	}
}

func TestASessionOutlivesAChangeOfModelAndAdapter(t *testing.T) {
	const question, answer = `{"role":"user","content":"Why?"}`, `{"role":"assistant","content":"So."}`
	first := hashed(traces.OpenAIChat, `{"model":"a","messages":[`+question+`]}`, answer)
	first.ID = "first"
	first.Request.Model = "a"
	second := hashed(traces.OpenAIChat,
		`{"model":"b","lora_path":"x","messages":[`+question+`,`+answer+`,`+question+`]}`, answer)
	second.Request.Model = "b"
	var linker link.Linker
	linker.Add(&first)
	if got := linker.Add(&second).DependsOn; !slices.Equal(got, []string{"first"}) {
		t.Errorf("the second turn depends on %v", got)
	}
}
