package wire_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// callsText returns the calls of a row's reply, each as its name and its arguments.
func callsText(row traces.Row) string {
	var calls []string
	for _, function := range gjson.GetBytes(row.Reply.Message, "tool_calls.#.function").Array() {
		calls = append(calls, function.Get("name").Str+function.Get("arguments").Str)
	}
	return strings.Join(calls, " ")
}

// callChunks returns a chat chunk for each piece, which is written as index, id, name and arguments between bars.
func callChunks(pieces ...string) (chunks []string) {
	for _, piece := range pieces {
		parts := strings.Split(piece, "|")
		index := ""
		if parts[0] != "" {
			index = `"index":` + parts[0] + ","
		}
		const format = `{"choices":[{"delta":{"tool_calls":[{%s"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`
		chunks = append(chunks, fmt.Sprintf(format, index, parts[1], parts[2], parts[3]))
	}
	return chunks
}

func TestParallelCallsStayApart(t *testing.T) {
	const two, twice = `f{"a":1} g{"b":2}`, `f{"a":1} f{"b":2}`
	for _, test := range []struct {
		name   string
		pieces []string
		want   string
	}{
		{"as documented", []string{`0|x|f|`, `0|||{"a":1}`, `1|y|g|`, `1|||{"b"`, `1|||:2}`}, two},
		{"interleaved", []string{`0|x|f|{"a"`, `1|y|g|{"b"`, `0|||:1}`, `1|||:2}`}, two},
		{"one index", []string{`0|x|f|{"a":1}`, `0|y|g|{"b"`, `0|||:2}`}, two},
		{"no index", []string{`|x|f|{"a"`, `|||:1}`, `|y|f|`, `|||{"b":2}`}, twice},
		{"no arguments", []string{`0|x|f|`, `0|y|f|`}, `f{} f{}`},
		{"interleaved under one index", []string{`0|x|f|{"a"`, `0|y|f|{"b"`, `0|x||:1}`, `0|y||:2}`}, twice},
		{"the id and name in every piece", []string{`|x|f|{"a"`, `|x|f|:1}`, `|x|f|`, `|y|g|{"b":2}`}, two},
		{"a new id in every piece", []string{`0|p|f|`, `0|q||{"a"`, `0|r||:1}`, `1|s|g|{"b":2}`}, two},
		{"a new index in every piece", []string{`0|x|f|{"a"`, `1|x||:1}`, `2|y|g|{"b":2}`}, two},
		{"the id before the name", []string{`0|x||`, `0||f|{"a":1}`, `0|y||`, `0||g|{"b":2}`}, two},
		{"one id", []string{`0|x|f|{"a":1}`, `1|x|f|{"b":2}`}, twice},
		{"one id and one index", []string{`0|x|f|{"a":1}`, `0|x|g|{"b":2}`}, two},
		{"neither id nor index", []string{`||f|{"a":1}`, `||f|{"b":2}`}, twice},
		{"neither, with the name apart", []string{`||f|`, `|||{"a":1}`, `||f|`, `|||{"b":2}`}, twice},
		{"a brace in a string", []string{`0||f|{"a":"}`, `0||f|{"}`}, `f{"a":"}{"}`},
	} {
		pieces := events(append(callChunks(test.pieces...), stop)...)
		row := response{dialect: traces.OpenAIChat}.read(pieces...)
		if got := callsText(row); got != test.want || row.Reply.InvalidToolCalls.Value != 0 {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}

		lean := wire.NewReply(traces.OpenAIChat, http.StatusOK, nil, 0)
		lean.DropText()
		for _, piece := range pieces {
			lean.Feed(piece, 0)
		}
		lean.Finish(&row, true, wire.Ending{})
		if want := len(strings.Fields(test.want)); row.Reply.ToolCalls.Value != int64(want) {
			t.Errorf("%s without its text: got %d calls, want %d", test.name, row.Reply.ToolCalls.Value, want)
		}
	}
}

func TestCallsStayApartInEveryDialect(t *testing.T) {
	item := func(event, id, name, arguments string) string {
		const format = `{"type":"response.output_item.%s","output_index":0,` +
			`"item":{"type":"function_call","id":%q,"name":%q,"arguments":%q}}`
		return fmt.Sprintf(format, event, id, name, arguments)
	}
	piece := func(id, text string) string {
		return fmt.Sprintf(`{"type":"response.function_call_arguments.delta","item_id":%q,"delta":%q}`, id, text)
	}
	block := func(name string) string {
		return `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","name":"` + name + `"}}`
	}
	input := func(text string) string {
		const format = `{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":%q}}`
		return fmt.Sprintf(format, text)
	}
	const a, b = `{"a":1}`, `{"b":2}`
	for _, test := range []struct {
		name    string
		dialect traces.Dialect
		pieces  [][]byte
	}{
		{"blocks under one index", traces.AnthropicMessages, events(block("f"), input(a), block("g"), input(b))},
		{"whole items", traces.OpenAIResponses, events(item("done", "x", "f", a), item("done", "y", "g", b))},
		{"interleaved items", traces.OpenAIResponses, events(
			item("added", "x", "f", ""), item("added", "y", "g", ""), piece("x", a), piece("y", b),
			item("done", "x", "f", a), item("done", "y", "g", b))},
		{"items whose ids change", traces.OpenAIResponses, events(
			item("added", "p", "f", ""), piece("q", a), item("done", "r", "f", a),
			item("added", "s", "g", ""), item("done", "t", "g", b))},
		{"a whole reply with one index and id", traces.OpenAIChat, [][]byte{[]byte(
			`{"choices":[{"message":{"tool_calls":[{"index":0,"id":"x","function":{"name":"f","arguments":{"a":1}}},` +
				`{"index":0,"id":"x","function":{"name":"g","arguments":{"b":2}}}]}}]}`)}},
	} {
		if got := callsText(response{dialect: test.dialect}.read(test.pieces...)); got != "f"+a+" g"+b {
			t.Errorf("%s: got %s", test.name, got)
		}
	}
}

func TestACustomCallNeedNotBeJSON(t *testing.T) {
	row := response{dialect: traces.OpenAIChat}.read(events(
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"x","type":"custom","custom":{"name":"sh"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"custom":{"input":" ls"}}]}}]}`, stop)...)
	if callsText(row) != "sh ls" || len(row.Time.Chunks) != 2 || row.Reply.InvalidToolCalls.Value != 0 {
		t.Errorf("got %s in %d chunks: %+v", callsText(row), len(row.Time.Chunks), row.Reply)
	}
}
