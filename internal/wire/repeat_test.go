package wire_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise/reprise/traces"
)

// Spacing that differs in every event keeps any from being taken for a repeat.
func TestRepeatsReadAsIfTheyWereParsed(t *testing.T) {
	shapes := []string{
		`{"id":"a","choices":[{"index":0,"delta":{"content":TEXT},"finish_reason":null}],"usage":null}`,
		`{"choices":[{"text":TEXT}]}`,
		`{"choices":[{"delta":{"content":"","reasoning_content":TEXT}}]}`,
		`{"choices":[{"delta":{"reasoning":TEXT,"reasoning_content":"m"}}]}`,
		`{"choices":[{"index":1,"delta":{"content":TEXT}}]}`,
		`{"choices":[{"delta":{"content":TEXT},"finish_reason":"stop"}]}`,
		`{"choices":[{"delta":{"content":TEXT,"tool_calls":[{"function":{"arguments":"1"}}]}}]}`,
		`{"model":TEXT,"choices":[{"delta":{"content":"a"}}]}`,
		`{"choices":[{"delta":{"content":TEXT}}],"usage":{"prompt_tokens":3,"completion_tokens":4}}`,
		`{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":9}}`,
		`{"choices":[{"delta":{"content":TEXT},"token_ids":[7]}]}`,
		`{"choices":[{"delta":{"content":TEXT,"reasoning_details":[]},"logprobs":{"content":[]}}]}`,
		`{"choices":[{"delta":{"content":TEXT,"reasoning_details":[{"type":"reasoning.text","text":"m"}]}}]}`,
		`{"choices":[{"delta":{"thinking":TEXT,"audio":{"data":"m"}}}]}`,
		`{"choices":[{"delta":{"content":[{"type":"text","text":TEXT}]}}]}`,
		`{"choices":[{"delta":{"content":TEXT},"usage":{"prompt_tokens":3,"completion_tokens":5}}]}`,
		`{"choices":[{"delta":{"content":TEXT}}],"x_groq":{"usage":{"prompt_tokens":3,"completion_tokens":6}}}`,
		`{"content":TEXT,"stop":false,"tokens_predicted":2}`,
	}
	texts := []string{
		`"a"`, `"id"`, `"z"`, `""`, `"\n\"\u00e9"`, `"error"`, `null`,
		`"a","refusal":"b"`, `"cut`, `"more than sixteen bytes"`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var plain, spaced []string
		for shape := ""; len(plain) < 12; {
			if shape == "" || random.IntN(3) == 0 {
				shape = shapes[random.IntN(len(shapes))]
			}
			event := strings.Replace(shape, "TEXT", texts[random.IntN(len(texts))], 1)
			plain, spaced = append(plain, event), append(spaced, "{"+strings.Repeat(" ", len(plain)+1)+event[1:])
		}
		r := response{dialect: traces.OpenAIChat}
		got := r.read(events(plain...)...)
		want := r.read(events(spaced...)...)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\n got %+v\nwant %+v", strings.Join(plain, "\n"), got, want)
		}
	}
}

func BenchmarkRepeatedChunks(b *testing.B) {
	const chunk = `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"m","choices":` +
		`[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null,"token_ids":null}]}`
	pieces := events(append(times(1000, chunk), stop, usage, done)...)
	for b.Loop() {
		response{dialect: traces.OpenAIChat}.read(pieces...)
	}
}
