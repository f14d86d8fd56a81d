package translate_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/translate"
	"github.com/reprise/reprise/traces"
)

func compact(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	testenv.Check(t, json.Compact(&out, []byte(text)))
	return out.String()
}

const (
	readTool = `"tools":[{"type":"function","function":` +
		`{"name":"read","description":"Reads.","parameters":{"type":"object"}}}]`
	readCall = `"tool_calls":[{"id":"call_1","type":"function","function":` +
		`{"name":"read","arguments":"{\"path\":\"a\"}"}}]`
)

var examples = map[string]struct {
	dialect          traces.Dialect
	body, want, lost string
}{
	"Claude Code": {traces.AnthropicMessages,
		`{"model":"c","max_tokens":32000,"metadata":{"user_id":"u"},"thinking":{"type":"enabled"},
		"stop_sequences":["X"],
		"system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=1"},
		{"type":"text","text":"Be \"brief\".","cache_control":{}},{"type":"text","text":"More."}],
		"tools":[{"name":"read","description":"Reads.","input_schema":{"type":"object"}},
		{"type":"web_search_20250305","name":"web_search"}],"tool_choice":{"type":"any"},
		"messages":[{"role":"user","content":[{"type":"text","text":"See"},
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"QQ=="}}]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"Hm","signature":"s"},
		{"type":"tool_use","id":"call_1","name":"read","input":{"path":"a"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"call_1","is_error":true,
		"content":[{"type":"text","text":"A"},{"type":"image","source":{"data":"QQ=="}}]},
		{"type":"text","text":"Go on"},{"type":"document"}]},{"role":"system","content":"Note"}]}`,
		`{"stop":["X"],"tool_choice":"required","messages":[{"role":"system","content":"Be \"brief\".\nMore."},
		{"role":"user","content":[{"type":"text","text":"See"},{"type":"image_url",
		"image_url":{"url":"data:image/png;base64,QQ=="}}]},
		{"role":"assistant","content":"","reasoning_content":"Hm",` + readCall +
			`},{"role":"tool","content":"A","tool_call_id":"call_1"},
		{"role":"user","content":"Go on\nNote"}],` + readTool + `}`,
		"attribution; is an error; image in a tool; type document; " +
			"role of a system; web_search_20250305; field thinking"},
	"an attribution line before the system text": {traces.AnthropicMessages,
		`{"system":"x-anthropic-billing-header: cch=1;\nBe brief.","messages":[{"role":"user","content":"U"}]}`,
		`{"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"U"}]}`,
		"attribution"},
	"Codex": {traces.OpenAIResponses,
		`{"instructions":"I","store":false,"reasoning":{"effort":"low"},"parallel_tool_calls":true,"tool_choice":"auto",
		"text":{"format":{"type":"json_schema","schema":{"type":"object"}}},
		"tools":[{"type":"namespace","tools":[{"type":"function","name":"read","description":"Reads.",
		"parameters":{"type":"object"}}]},{"type":"web_search"}],
		"input":[{"role":"developer","content":[{"type":"input_text","text":"D"}]},
		{"type":"message","role":"user","content":"U"},
		{"type":"reasoning","summary":[],"encrypted_content":"e"},
		{"role":"assistant","content":[{"type":"output_text","text":"Wait"}]},
		{"type":"function_call","call_id":"call_1","name":"read","arguments":"{\"path\":\"a\"}"},
		{"type":"function_call_output","call_id":"call_1","output":"A"}]}`,
		`{"parallel_tool_calls":true,"tool_choice":"auto","response_format":{"type":"json_schema",
		"json_schema":{"name":"reply","schema":{"type":"object"}}},
		"messages":[{"role":"system","content":"I\nD"},{"role":"user","content":"U"},
		{"role":"assistant","content":"Wait",` +
			readCall + `},
		{"role":"tool","content":"A","tool_call_id":"call_1"}],` + readTool + `}`,
		"encrypted reasoning; grouping; tool web_search; field reasoning"},
	"Ollama chat": {traces.OllamaChat,
		`{"options":{"temperature":0.2,"num_ctx":4096,"num_predict":9},"format":"json",` +
			readTool + `,"messages":[{"role":"user","content":"U"},
		{"role":"assistant","content":"","tool_calls":[{"function":{"name":"read","arguments":{"path":"a"}}}]},
		{"role":"tool","content":"A"}]}`,
		`{"temperature":0.2,"response_format":{"type":"json_object"},"messages":[{"role":"user","content":"U"},
		{"role":"assistant","content":"",` +
			readCall + `},
		{"role":"tool","content":"A","tool_call_id":"call_1"}],` + readTool + `}`, "field num_ctx"},
	"Ollama generate": {traces.OllamaGenerate, `{"system":"S","prompt":"P","context":[1]}`,
		`{"messages":[{"role":"system","content":"S"},{"role":"user","content":"P"}]}`, "field context"},
	"Ollama embed": {traces.OllamaEmbed, `{"prompt":"P","keep_alive":1}`, `{"input":"P"}`, ""},
	"TGI": {traces.TGIGenerate,
		`{"inputs":"P","parameters":{"top_p":0.9,"max_new_tokens":3,"watermark":true,"secret\ntext":1}}`,
		`{"top_p":0.9,"messages":[{"role":"user","content":"P"}]}`, "chat template; field watermark; field (unnamed)"},
	"token ids": {
		traces.SGLangGenerate, `{"input_ids":[1,2],"sampling_params":{"top_k":3}}`, `{"top_k":3,"prompt":[1,2]}`, "",
	},
}

func TestTranslations(t *testing.T) {
	for name, test := range examples {
		got, err := translate.ToOpenAI(test.dialect, rawjson.Parse([]byte(test.body)).Object(), true)
		if text := string(got.Fields.Value()); err != nil || text != compact(t, test.want) {
			t.Errorf("%s: %v\ngot  %s\nwant %s", name, err, text, compact(t, test.want))
		}
		lost := strings.FieldsFunc(test.lost, func(r rune) bool { return r == ';' })
		for i, part := range lost {
			if len(got.Lost) != len(lost) || !strings.Contains(got.Lost[i], strings.TrimSpace(part)) {
				t.Fatalf("%s: lost %q, want %q", name, got.Lost, lost)
			}
		}
	}
}

func FuzzTranslationIsJSON(f *testing.F) {
	for _, test := range examples {
		f.Add(string(test.dialect), []byte(test.body))
	}
	f.Fuzz(func(t *testing.T, dialect string, body []byte) {
		if !json.Valid(body) {
			return
		}
		got, err := translate.ToOpenAI(traces.Dialect(dialect), rawjson.Parse(body).Object(), true)
		if err == nil && !json.Valid(got.Fields.Value()) {
			t.Errorf("got %s", []byte(got.Fields.Value()))
		}
	})
}

func TestAChainOfResponsesIsWrittenOut(t *testing.T) {
	var history translate.History
	expand := func(id, previous, input, reply string) string {
		row := traces.Row{
			Order: traces.Order{ResponseID: id, PreviousResponseID: previous},
			Reply: traces.Reply{Message: []byte(reply)},
			Request: traces.Request{
				Dialect: traces.OpenAIResponses,
				Body:    []byte(`{"previous_response_id":"` + previous + `","input":` + input + `}`),
			},
		}
		history.Expand(&row)
		return string(row.Request.Body)
	}
	expand("r1", "", `"U"`, `{"content":"","tool_calls":[{"function":{"name":"read","arguments":"{}"}}]}`)
	expand("r2", "r1", `[{"type":"function_call_output","call_id":"c9","output":"A"}]`, `{"content":"Done"}`)
	want := compact(t, `{"input":[{"type":"message","role":"user","content":"U"},
		{"name":"read","arguments":"{}","type":"function_call","call_id":"c9"},
		{"type":"function_call_output","call_id":"c9","output":"A"},
		{"type":"message","role":"assistant","content":"Done"},{"type":"message","role":"user","content":"More"}]}`)
	if got := expand("r3", "r2", `"More"`, ""); got != want {
		t.Errorf("got %s", got)
	}
	if got := expand("r4", "elsewhere", `"U"`, ""); !strings.Contains(got, "elsewhere") {
		t.Errorf("got %s", got)
	}
}
