package compose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

// The salt 65 is 1, 2, 0, 0, 0 in base 32, lowest digit first, and "1t" in base 36. The first words of a mark's
// vocabulary are "the", "of", "and" and "to".
const (
	salt     = 65
	saltMark = `# of and the the the\n`
)

func newSaltedComposer() *compose.Composer {
	c := newComposer()
	c.Salted = true
	c.Salt = salt
	return c
}

func TestTheSaltMarksTheStartOfAPrompt(t *testing.T) {
	for _, test := range []struct {
		name string
		turn *schedule.Turn
		// query picks the texts out of the body, in the syntax of gjson.
		query, want string
		wantTokens  int64
	}{
		{
			name:       "only the first message",
			turn:       chat(`"messages":[{"role":"system","content":"Rules"},{"role":"user","content":"Hi"}]`),
			query:      "messages.#.content",
			want:       `["` + saltMark + `Rules","Hi"]`,
			wantTokens: 7,
		},
		{
			name:       "not what an assistant said",
			turn:       chat(`"messages":[{"role":"assistant","content":"Hey"},{"role":"user","content":"Hi"}]`),
			query:      "messages.#.content",
			want:       `["Hey","` + saltMark + `Hi"]`,
			wantTokens: 7,
		},
		{
			name:       "the first tool as well",
			turn:       chat(hello + `,"tools":[{"function":{"name":"f","description":"Does","parameters":{}}}]`),
			query:      "[messages.0.content,tools.0.function.name,tools.0.function.description]",
			want:       `["` + saltMark + `Hello","f","` + saltMark + `Does"]`,
			wantTokens: 14,
		},
		{
			name:       "token ids",
			turn:       recorded(traces.OpenAICompletions, `{"prompt":[7,8]}`),
			query:      "prompt",
			want:       `[201,202,200,200,200,7,8]`,
			wantTokens: 5,
		},
		{
			name:       "every prompt of a batch",
			turn:       recorded(traces.OpenAICompletions, `{"prompt":["a","b"]}`),
			query:      "prompt",
			want:       `["` + saltMark + `a","` + saltMark + `b"]`,
			wantTokens: 14,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			source := string(test.turn.Request.Body)
			request := mustCompose(t, newSaltedComposer(), test.turn)
			checkJSON(t, gjson.GetBytes(request.Body, test.query).Raw, test.want)
			checkChanges(t, request)
			if request.SaltTokens != test.wantTokens {
				t.Errorf("the marks have %d tokens, want %d", request.SaltTokens, test.wantTokens)
			}
			if string(test.turn.Request.Body) != source {
				t.Errorf("the source, which clones share, became %s", test.turn.Request.Body)
			}
		})
	}
}

func TestAPromptWithoutTextSaysThatItIsNotSalted(t *testing.T) {
	request := mustCompose(t, newSaltedComposer(), chat(`"messages":[]`))
	checkChanges(t, request, "have no text for a cache mark, so an earlier run may have cached them")
}

func TestTheEnginesOwnCacheFieldsAreSet(t *testing.T) {
	const query = "[messages.0.content,cache_salt,cache_prompt]"
	c := newSaltedComposer()
	c.Kind.SaltField = "cache_salt"
	c.Kind.CacheSwitch = "cache_prompt"
	turn := chat(hello + `,"cache_salt":"tenant-"`)
	turn.Serial = 1
	turn.Request.Prefix = traces.Prefix{Hashes: []uint64{1}, BlockSize: 16, Scope: "s"}

	fresh := mustCompose(t, c, turn)
	checkJSON(t, gjson.GetBytes(fresh.Body, query).Raw, `["`+saltMark+`Hello","tenant-1t"]`)
	if fresh.Prefix.Scope != "s+41" || len(fresh.Prefix.Hashes) != 1 {
		t.Errorf("the prefix is %+v, want its hash in the scope s+41", fresh.Prefix)
	}

	c.Unique = true // The second turn's salt is then 65 + 2.
	unique := mustCompose(t, c, turn)
	checkJSON(t, gjson.GetBytes(unique.Body, query).Raw, `["# to and the the the\nHello","tenant-1v",false]`)
	if unique.Prefix.Hashes != nil {
		t.Errorf("a prompt that shares nothing has the hashes %v", unique.Prefix.Hashes)
	}
}

func TestARecordedSaltOfAnyShapeIsKept(t *testing.T) {
	c := newSaltedComposer()
	c.Kind.SaltField = "cache_salt"
	request := mustCompose(t, c, chat(hello+`,"cache_salt":[7]`))
	checkJSON(t, gjson.GetBytes(request.Body, "cache_salt").Raw, `"[7]1t"`)
}

func TestACloneIsMarkedAfterWhatSessionsShare(t *testing.T) {
	turn := chat(`"messages":[{"role":"system","content":"Rules"},{"role":"user","content":"Hi"}]`)
	turn.Request.Prefix = traces.Prefix{Hashes: []uint64{10, 20}, BlockSize: 4}
	turn.Copy = 3
	turn.Common = 1
	request := mustCompose(t, newComposer(), turn)
	checkJSON(t, gjson.GetBytes(request.Body, "messages.#.content").Raw, `["Rules","# to the the the the\nHi"]`)
	hashes := request.Prefix.Hashes
	if hashes[0] != 10 || hashes[1] == 20 || !slices.Equal(turn.Request.Prefix.Hashes, []uint64{10, 20}) {
		t.Errorf("the clone has the hashes %v and its source %v; want only the clone's second to change",
			hashes, turn.Request.Prefix.Hashes)
	}
}

func TestACloneMarkDoesNotSplitACharacter(t *testing.T) {
	// One of two neighbouring offsets must fall inside a character of two bytes.
	for _, blockSize := range []int64{40, 41} {
		turn := recorded(traces.OpenAICompletions, `{"prompt":"`+strings.Repeat("é", 30)+`"}`)
		turn.Request.Prefix.BlockSize = blockSize
		turn.Copy = 1
		turn.Common = 1
		prompt := gjson.GetBytes(mustCompose(t, newComposer(), turn).Body, "prompt").Str
		before, after, marked := strings.Cut(prompt, "# of the the the the\n")
		if !marked || before == "" || before+after != strings.Repeat("é", 30) {
			t.Errorf("sent %q, want a mark between two of 30 whole characters", prompt)
		}
	}
}
