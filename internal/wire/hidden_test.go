package wire_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/traces"
)

// chatDelta returns a chunk whose delta has the given members.
func chatDelta(members string) string { return `{"choices":[{"index":0,"delta":{` + members + `}}]}` }

func TestEveryFormOfATokenIsOneChunk(t *testing.T) {
	const chat, responses = traces.OpenAIChat, traces.OpenAIResponses
	for _, test := range []struct {
		dialect                   traces.Dialect
		event, reasoning, content string
	}{
		{chat, chatDelta(`"reasoning_text":"hm"`), "hm", ""},
		{chat, chatDelta(`"thinking":"hm"`), "hm", ""},
		{chat, chatDelta(`"reasoning_details":[{"type":"reasoning.text","text":"hm"}]`), "hm", ""},
		{chat, chatDelta(`"reasoning":"m","reasoning_details":[{"type":"reasoning.summary","summary":"m"}]`), "m", ""},
		{chat, chatDelta(`"thinking_blocks":[{"type":"thinking","thinking":"hm"}]`), "hm", ""},
		{chat, chatDelta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]`), "hm", ""},
		{chat, chatDelta(`"content":[{"type":"text","text":"so"}]`), "", "so"},
		{chat, chatDelta(`"audio":{"transcript":"so","data":"AAAA"}`), "", "so"},
		{chat, chatDelta(`"audio":{"data":"AAAA"}`), "", ""},
		{chat, `{"choices":[{"delta":{"content":""},"token_ids":[7]}]}`, "", ""},
		{chat, `{"choices":[{"delta":{"content":"so"},"token_ids":[7]}]}`, "", "so"},
		{chat, `{"choices":[{"delta":{},"logprobs":{"content":[{"token":"<think>"}]}}]}`, "", ""},
		{traces.OpenAICompletions, `{"choices":[{"text":"","logprobs":{"tokens":["x"]}}]}`, "", ""},
		{responses, `{"type":"response.reasoning.delta","delta":"hm"}`, "hm", ""},
		{responses, `{"type":"response.audio.delta","delta":"AAAA"}`, "", ""},
		{responses, `{"type":"response.audio.transcript.delta","delta":"so"}`, "", "so"},
		{responses, `{"type":"response.mcp_call_arguments.delta","delta":"{"}`, "", ""},
		{responses, `{"type":"response.output_text.delta","delta":"","logprobs":[{"token":"x"}]}`, "", ""},
		{traces.OllamaChat, `{"message":{"content":""},"logprobs":[{"token":"x"}]}`, "", ""},
		{traces.LlamaCppCompletion, `{"content":"","tokens":[7],"stop":false}`, "", ""},
		{traces.TGIGenerate, `{"token":{"id":7,"text":"<think>","special":true}}`, "", ""},
	} {
		row := response{dialect: test.dialect}.read(events(times(3, test.event)...)...)
		message := gjson.ParseBytes(row.Reply.Message)
		if len(row.Time.Chunks) != 3 || row.Time.FirstAnswer.Valid != (test.reasoning == "") ||
			message.Get("reasoning_content").Str != strings.Repeat(test.reasoning, 3) ||
			message.Get("content").Str != strings.Repeat(test.content, 3) {
			t.Errorf("%s three times: got %s at %+v", test.event, row.Reply.Message, row.Time)
		}
	}
}

func TestEventsWithoutTokensAreNoChunks(t *testing.T) {
	for _, event := range []string{
		chatDelta(`"content":[],"reasoning_details":[],"audio":{"id":"a"}`),
		chatDelta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"AAAA"}]`),
		chatDelta(`"thinking_blocks":[{"type":"thinking","thinking":"","signature":"AAAA"}]`),
		`{"prompt_token_ids":[1],"choices":[{"delta":{"role":"assistant"},"token_ids":[],"logprobs":{"content":[]}}]}`,
	} {
		if row := (response{dialect: traces.OpenAIChat}).read(events(event)...); len(row.Time.Chunks) > 0 {
			t.Errorf("%s was taken for a chunk", event)
		}
	}
}

func TestTokensThatComeOnlyAsIDsHaveATPOT(t *testing.T) {
	var stream []string
	for n := 1; n <= 5; n++ {
		ids := strings.Repeat("7,", 2*n-1) + "7"
		stream = append(stream, fmt.Sprintf(`{"output_ids":[%s],"meta_info":{"completion_tokens":%d}}`, ids, 2*n))
	}
	row := response{dialect: traces.SGLangGenerate}.read(events(stream...)...)
	if want := 4 * time.Millisecond / 9; row.TPOT() != traces.Some(want) {
		t.Errorf("got %v, want %v", row.TPOT(), want)
	}
}

func TestAMarkerBeforeTheReasoningIsNoAnswer(t *testing.T) {
	const marker = `{"choices":[{"delta":{},"token_ids":[7]}]}`
	row := response{dialect: traces.OpenAIChat}.read(events(marker, thought, word, stop)...)
	if row.Time.FirstToken.Value != time.Millisecond || row.Time.FirstAnswer.Value != 3*time.Millisecond {
		t.Errorf("got %+v, want the first token at 1ms and the answer at 3ms", row.Time)
	}
}

// thinker builds the streams of one dialect. Its texts are formats.
type thinker struct {
	dialect          traces.Dialect
	thought, content string
	// end takes the output tokens and the details of the output.
	end string
}

var (
	anthropicThinker = thinker{
		dialect: traces.AnthropicMessages,
		thought: `{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":%q}}`,
		content: `{"type":"content_block_delta","delta":{"type":"text_delta","text":%q}}`,
		end: `{"type":"message_delta","delta":{"stop_reason":"end_turn"},` +
			`"usage":{"output_tokens":%d,"output_tokens_details":{%s}}}`,
	}
	responsesThinker = thinker{
		dialect: traces.OpenAIResponses,
		thought: `{"type":"response.reasoning_summary_text.delta","delta":%q}`,
		content: `{"type":"response.output_text.delta","delta":%q}`,
		end:     `{"type":"response.completed","response":{"usage":{"output_tokens":%d,"output_tokens_details":{%s}}}}`,
	}
	chatThinker = thinker{
		dialect: traces.OpenAIChat,
		thought: chatDelta(`"reasoning":%q`),
		content: chatDelta(`"content":%q`),
		end: `{"choices":[{"finish_reason":"stop"}],` +
			`"usage":{"completion_tokens":%d,"completion_tokens_details":{%s}}}`,
	}
)

func TestTokensThatWereNotShownLeaveNoTPOT(t *testing.T) {
	block := func(kind string) string {
		return `{"type":"content_block_start","content_block":{"type":"` + kind + `"}}`
	}
	item := func(kind string) string {
		return `{"type":"response.output_item.added","item":{"type":"` + kind + `"}}`
	}
	const signature = `{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"c2ln"}}`
	const counted, none = `"reasoning_tokens":100`, `"reasoning_tokens":0`
	encrypted := chatDelta(`"reasoning_details":[{"type":"reasoning.encrypted","data":"AAAA"}]`)
	redacted := chatDelta(`"thinking_blocks":[{"type":"redacted_thinking","data":"AAAA"}]`)

	// Each reply shows some words of reasoning, then the sign, and then 50 words. A word is a token.
	for _, test := range []struct {
		name          string
		thinker       thinker
		words, output int
		sign, details string
		hidden        bool
	}{
		{"omitted thinking", anthropicThinker, 0, 150, signature, "", true},
		{"a little omitted thinking", anthropicThinker, 0, 60, block("thinking"), "", true},
		{"redacted thinking", anthropicThinker, 90, 150, block("redacted_thinking"), "", true},
		{"summarised thinking", anthropicThinker, 20, 150, signature, "", true},
		{"summarised and counted", anthropicThinker, 50, 150, signature, `"thinking_tokens":100`, true},
		{"whole thinking", anthropicThinker, 100, 154, signature, "", false},
		{"a server's tool", anthropicThinker, 0, 50, block("server_tool_use"), "", true},
		{"a client's tool", anthropicThinker, 0, 60, block("tool_use"), "", false},
		{"a summary", responsesThinker, 70, 150, item("reasoning"), counted, true},
		{"whole reasoning that is called a summary", responsesThinker, 100, 154, item("reasoning"), none, false},
		{"a reasoning item without a count", responsesThinker, 0, 150, item("reasoning"), "", true},
		{"a reasoning item without reasoning", responsesThinker, 0, 56, item("reasoning"), none, false},
		{"a web search", responsesThinker, 0, 56, item("web_search_call"), none, true},
		{"encrypted reasoning", chatThinker, 0, 150, encrypted, "", true},
		{"a signature without reasoning", chatThinker, 0, 56, encrypted, none, false},
		{"a redacted block", chatThinker, 0, 150, redacted, "", true},
		{"a summary that is not called one", chatThinker, 20, 150, role, counted, true},
		{"whole reasoning", chatThinker, 100, 154, role, counted, false},
	} {
		for _, wordsInChunk := range []int{1, 5} {
			text := strings.Repeat(" word", wordsInChunk)
			stream := slices.Concat(
				times(test.words/wordsInChunk, fmt.Sprintf(test.thinker.thought, text)),
				[]string{test.sign},
				times(50/wordsInChunk, fmt.Sprintf(test.thinker.content, text)),
				[]string{fmt.Sprintf(test.thinker.end, test.output, test.details)})
			row := response{dialect: test.thinker.dialect}.read(events(stream...)...)
			if row.TPOT().Valid == test.hidden {
				t.Errorf("%s, with %d words in a chunk: the TPOT is %v", test.name, wordsInChunk, row.TPOT())
			}
		}
	}
}

func TestThinkingThatOnlyTheTotalCountsLeavesNoTPOT(t *testing.T) {
	const counts = `{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":50,"total_tokens":170}}`
	row := response{dialect: traces.OpenAIChat}.read(events(append(times(50, word), stop, counts)...)...)
	if row.Reply.Usage.Output.Value != 70 || row.TPOT().Valid {
		t.Errorf("got %v tokens at %v, want 70 and no TPOT", row.Reply.Usage.Output, row.TPOT())
	}
}

func TestAnItemCountsOnceWhetherItComesWholeOrInDeltas(t *testing.T) {
	const shell = `{"type":"response.output_item.done","item":{"type":"shell_call","action":{"commands":["ls"]}}}`
	const command = `{"type":"response.shell_call_command.delta","delta":"ls"}`
	const message = `{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"so"}]}}`
	const text = `{"type":"response.output_text.delta","delta":"so"}`
	streams := [][]string{{shell, shell}, {command, shell, shell}, {message, shell}, {text, message, shell}}
	for _, stream := range streams {
		if row := (response{dialect: traces.OpenAIResponses}).read(events(stream...)...); len(row.Time.Chunks) != 2 {
			t.Errorf("%s: got %d chunks, want 2", stream, len(row.Time.Chunks))
		}
	}
}
