package wire_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// usageText returns the input, output, cached and reasoning counts, with a dash for one that is unknown.
func usageText(usage traces.Usage) string {
	var words []string
	for _, n := range []traces.Optional[int64]{usage.Input, usage.Output, usage.Cached, usage.Reasoning} {
		if n.Valid {
			words = append(words, fmt.Sprint(n.Value))
		} else {
			words = append(words, "-")
		}
	}
	return strings.Join(words, " ")
}

// usageConventions has one request as each provider counts it: 100 tokens in, of which 60 were read from the cache
// and 30 written to it, and 50 tokens out, of which 20 were reasoning. A case with other figures says so in its name.
var usageConventions = []struct{ name, usage, want string }{
	{"OpenAI chat", `{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150,` +
		`"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":20}}`,
		"100 50 60 20"},
	{"Responses", `{"input_tokens":100,"output_tokens":50,"input_tokens_details":{"cached_tokens":60,` +
		`"cache_write_tokens":30},"output_tokens_details":{"reasoning_tokens":20}}`, "100 50 60 20"},
	{"Codex", `{"input_tokens":100,"cached_input_tokens":60,"cache_write_input_tokens":30,"output_tokens":50,` +
		`"reasoning_output_tokens":20}`, "100 50 60 20"},
	{"Anthropic", `{"input_tokens":10,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,` +
		`"cache_creation":{"ephemeral_5m_input_tokens":30},"output_tokens":50,` +
		`"output_tokens_details":{"thinking_tokens":20}}`, "100 50 60 20"},
	{"Anthropic with 10 reads", `{"input_tokens":90,"cache_read_input_tokens":10,"output_tokens":50}`, "100 50 10 -"},
	{"Anthropic with a total that leaves out the cache", `{"input_tokens":40,"cache_read_input_tokens":60,` +
		`"output_tokens":50,"total_tokens":90}`, "100 50 60 -"},
	{"Anthropic's names with the cache inside", `{"input_tokens":100,"cache_read_input_tokens":60,` +
		`"output_tokens":50,"total_tokens":150}`, "100 50 60 -"},
	{"Bedrock", `{"inputTokens":10,"cacheReadInputTokens":60,"cacheWriteInputTokens":30,"outputTokens":50,` +
		`"totalTokens":150}`, "100 50 60 -"},
	{"Bedrock with only writes", `{"inputTokens":70,"cacheWriteInputTokens":30,"outputTokens":50,"totalTokens":150}`,
		"100 50 - -"},
	{"Gemini", `{"promptTokenCount":95,"toolUsePromptTokenCount":5,"cachedContentTokenCount":60,` +
		`"candidatesTokenCount":30,"thoughtsTokenCount":20,"totalTokenCount":150,` +
		`"promptTokensDetails":[{"modality":"TEXT","tokenCount":95}]}`, "100 50 60 20"},
	{"Gemini in snake case", `{"prompt_token_count":100,"cached_content_token_count":60,` +
		`"candidates_token_count":30,"thoughts_token_count":20}`, "100 50 60 20"},
	{"Gemini with the thoughts inside", `{"promptTokenCount":100,"candidatesTokenCount":50,"thoughtsTokenCount":20,` +
		`"totalTokenCount":150}`, "100 50 - 20"},
	{"Gemini with 50 thoughts and no answer", `{"promptTokenCount":100,"thoughtsTokenCount":50,"totalTokenCount":150}`,
		"100 50 - 50"},
	{"Gemini's OpenAI route", `{"prompt_tokens":100,"completion_tokens":30,"total_tokens":150,` +
		`"prompt_tokens_details":{"cached_tokens":60}}`, "100 50 60 -"},
	{"xAI", `{"prompt_tokens":100,"completion_tokens":30,"total_tokens":150,` +
		`"completion_tokens_details":{"reasoning_tokens":20}}`, "100 50 - 20"},
	{"40 of reasoning and no total", `{"prompt_tokens":100,"completion_tokens":10,"reasoning_tokens":40}`,
		"100 50 - 40"},
	{"40 of reasoning that the total forgot", `{"prompt_tokens":100,"completion_tokens":10,"total_tokens":110,` +
		`"completion_tokens_details":{"reasoning_tokens":40}}`, "100 50 - 40"},
	{"DeepSeek", `{"prompt_tokens":100,"completion_tokens":50,"prompt_cache_hit_tokens":60,` +
		`"prompt_cache_miss_tokens":40}`, "100 50 60 -"},
	{"Mistral", `{"prompt_tokens":100,"completion_tokens":50,"num_cached_tokens":60}`, "100 50 60 -"},
	{"Moonshot", `{"prompt_tokens":100,"completion_tokens":50,"cached_tokens":60}`, "100 50 60 -"},
	{"OpenRouter with 60 both written and read", `{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150,` +
		`"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":60}}`, "100 50 60 -"},
	{"LiteLLM", `{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150,"cache_read_input_tokens":60,` +
		`"cache_creation_input_tokens":30,"prompt_tokens_details":{"cached_tokens":0}}`, "100 50 60 -"},
	{"LiteLLM with the writes outside", `{"prompt_tokens":70,"completion_tokens":50,"total_tokens":120,` +
		`"cache_read_input_tokens":60,"cache_creation_input_tokens":30}`, "100 50 60 -"},
	{"10 reads that only the total shows to be outside", `{"prompt_tokens":90,"completion_tokens":50,` +
		`"total_tokens":150,"cache_read_input_tokens":10}`, "100 50 10 -"},
	{"reads that exceed the prompt", `{"prompt_tokens":40,"completion_tokens":50,"cached_tokens":60}`, "100 50 60 -"},
	{"cache and reasoning both outside", `{"prompt_tokens":70,"completion_tokens":30,"total_tokens":150,` +
		`"cache_creation_input_tokens":30,"reasoning_tokens":20}`, "100 50 - 20"},
	{"a gateway's spare zeros", `{"prompt_tokens":100,"completion_tokens":50,"input_tokens":0,"output_tokens":0,` +
		`"total_tokens":0,"input_tokens_details":null}`, "100 50 - -"},
	{"Ollama", `{"prompt_eval_count":100,"prompt_eval_cached_count":60,"eval_count":50}`, "100 50 60 -"},
}

func TestUsageReadsAlikeInEveryConvention(t *testing.T) {
	for _, test := range usageConventions {
		if got := usageText(wire.ReadUsage([]byte(test.usage))); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestUsageThatIsNotReportedStaysUnknown(t *testing.T) {
	for usage, want := range map[string]string{
		``:                                     "- - - -",
		`[1,2]`:                                "- - - -",
		`{"total_tokens":9}`:                   "- - - -",
		`{"prompt_tokens":8,"total_tokens":8}`: "8 - - -",
		`{"cached_tokens":3,"reasoning_tokens":2}`:                       "- - 3 2",
		`{"prompt_tokens":-1,"completion_tokens":"2"}`:                   "- - - -",
		`{"prompt_tokens":1e30,"completion_tokens":null}`:                "- - - -",
		`{"input_tokens":4,"cost_details":{"cached_tokens":0.5}}`:        "4 - - -",
		`{"input_tokens":4,"output_tokens_details":{"cached_tokens":1}}`: "4 - - -",
	} {
		if got := usageText(wire.ReadUsage([]byte(usage))); got != want {
			t.Errorf("%s: got %s, want %s", usage, got, want)
		}
	}
}

func TestEveryStreamReadsUsageAlike(t *testing.T) {
	const finish = `"delta":{},"finish_reason":"stop"`
	for _, place := range []struct {
		dialect traces.Dialect
		event   string
	}{
		{traces.OpenAIChat, `{"choices":[],"usage":USAGE}`},
		{traces.OpenAIChat, `{"choices":[{` + finish + `}],"usage":null,"x_groq":{"usage":USAGE}}`},
		{traces.OpenAIChat, `{"choices":[{` + finish + `,"usage":USAGE}]}`},
		{traces.OpenAIResponses, `{"type":"response.completed","response":{"usage":USAGE}}`},
	} {
		for _, test := range usageConventions {
			event := strings.Replace(place.event, "USAGE", test.usage, 1)
			row := response{dialect: place.dialect}.read(events(event)...)
			if got := usageText(row.Reply.Usage); got != test.want {
				t.Errorf("%s in %s: got %s, want %s", test.name, place.event, got, test.want)
			}
		}
	}
}

func TestUsageThatComesInPieces(t *testing.T) {
	const start = `{"type":"message_start","message":{"usage":` +
		`{"input_tokens":10,"cache_read_input_tokens":60,"cache_creation_input_tokens":30,"output_tokens":1}}}`
	end := func(usage string) string { return `{"type":"message_delta","delta":{},"usage":` + usage + `}` }
	choice := func(index, output int) string {
		const format = `{"choices":[{"index":%d,"usage":{"prompt_tokens":7,"completion_tokens":%d}}]}`
		return fmt.Sprintf(format, index, output)
	}
	for _, test := range []struct {
		name    string
		dialect traces.Dialect
		events  []string
		want    string
	}{
		{"a start alone", traces.AnthropicMessages, []string{start}, "100 - 60 -"},
		{"thinking tokens", traces.AnthropicMessages, []string{
			start, end(`{"output_tokens":50,"output_tokens_details":{"thinking_tokens":20}}`),
		}, "100 50 60 20"},
		{"zeros at the end", traces.AnthropicMessages, []string{
			start, end(`{"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":50}`),
		}, "100 50 60 -"},
		{"more input at the end", traces.AnthropicMessages, []string{
			start, end(`{"input_tokens":15,"output_tokens":50}`),
		}, "105 50 60 -"},
		{"the names of both APIs", traces.AnthropicMessages, []string{
			start, end(`{"input_tokens":10,"output_tokens":50,"prompt_tokens":100,"cached_tokens":60}`),
		}, "100 50 60 -"},
		{"two choices", traces.OpenAIChat, []string{choice(0, 3), choice(1, 4), choice(0, 5)}, "7 9 - -"},
		{"Ollama", traces.OllamaChat, []string{
			`{"done":true,"prompt_eval_count":100,"prompt_eval_cached_count":60,"eval_count":50}`,
		}, "100 50 60 -"},
		{"embeddings", traces.OpenAIEmbeddings, []string{`{"data":[],"usage":{"total_tokens":9}}`}, "9 - - -"},
	} {
		row := response{dialect: test.dialect}.read(events(test.events...)...)
		if got := usageText(row.Reply.Usage); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestReasoningOutsideTheCompletionCountIsPartOfTPOT(t *testing.T) {
	const counts = `{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":150,` +
		`"completion_tokens_details":{"reasoning_tokens":40}}}`
	stream := slices.Concat(times(40, thought), times(10, word), []string{stop, counts})
	row := response{dialect: traces.OpenAIChat}.read(events(stream...)...)
	if row.Reply.Usage.Output.Value != 50 || row.TPOT() != traces.Some(time.Millisecond) {
		t.Errorf("got %v tokens at %v, want 50 at 1ms", row.Reply.Usage.Output, row.TPOT())
	}
}

// times returns n copies of an event.
func times(n int, event string) []string { return slices.Repeat([]string{event}, n) }
