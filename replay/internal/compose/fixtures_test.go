package compose_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/prose"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

// These are members of a JSON body.
const (
	hello     = `"messages":[{"role":"user","content":"Hello"}]`
	sampling  = `"temperature":1,"top_p":1`
	streaming = `"stream":true,"stream_options":{"include_usage":true}`
)

// newComposer returns a composer that pins, for an engine that can pin on OpenAI's routes and serves the model "m".
func newComposer() *compose.Composer {
	kind := &engine.Kind{Pins: []traces.Dialect{traces.OpenAIChat, traces.OpenAICompletions}, MinTokens: true}
	return &compose.Composer{
		Abilities: compose.Abilities{Kind: kind, Model: "m", Prose: prose.Uncalibrated(), MarkTokens: 7},
		Policy:    compose.Policy{Pin: true, Scale: 1},
	}
}

// refusing returns the refusal of a field on OpenAI's chat, whatever its value.
func refusing(field string) []compose.Refusal {
	return []compose.Refusal{{Route: traces.OpenAIChat, Field: field}}
}

// recorded returns a turn with a body, whose prompt had 100 tokens and whose reply had 7.
func recorded(dialect traces.Dialect, body string) *schedule.Turn {
	turn := withoutText(100)
	turn.Request = traces.Request{Dialect: dialect, Model: "old", Body: []byte(body)}
	return turn
}

// chat returns a recorded turn of OpenAI's chat, with the given members in its body.
func chat(members string) *schedule.Turn { return recorded(traces.OpenAIChat, "{"+members+"}") }

// withoutText returns a turn that has only lengths, and hashes of blocks of 50 tokens. Its reply had 7 tokens.
func withoutText(inputTokens int64, hashes ...uint64) *schedule.Turn {
	row := traces.Row{ID: "r"}
	row.Request.Prefix = traces.Prefix{Hashes: hashes, Unit: traces.Tokens, BlockSize: 50, Length: inputTokens}
	row.Reply.Outcome = traces.OK
	row.Reply.Usage = traces.Usage{Input: traces.Some(inputTokens), Output: traces.Some[int64](7)}
	return &schedule.Turn{Source: &schedule.Source{Row: row}, ID: "r"}
}

func mustCompose(
	t *testing.T, c *compose.Composer, turn *schedule.Turn, earlier ...*compose.Conversation,
) *compose.Request {
	t.Helper()
	request, err := c.Compose(turn, earlier)
	testenv.Check(t, err)
	return request
}

// checkJSON compares two JSON texts, whatever the order of their members.
func checkJSON(t *testing.T, got, want string) {
	t.Helper()
	var gotValue, wantValue any
	testenv.Check(t, json.Unmarshal([]byte(want), &wantValue))
	err := json.Unmarshal([]byte(got), &gotValue)
	if err != nil || !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("sent %s\nwant %s", got, want)
	}
}

func checkChanges(t *testing.T, request *compose.Request, want ...string) {
	t.Helper()
	if !slices.Equal(request.Changes, want) {
		t.Errorf("the changes are %q, want %q", request.Changes, want)
	}
}
