package target_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

const everyAnswer = "Paris, cold, Tokyo, Shakespeare, Jupiter, Spanish, the Pacific and Rome."

// answering returns a whole chat reply. message is the members of its message.
func answering(message, finishReason string, reasoningTokens int) *page {
	return &page{body: fmt.Sprintf(`{"choices":[{"message":{%s},"finish_reason":%q}],"usage":{"prompt_tokens":9,`+
		`"completion_tokens":24,"completion_tokens_details":{"reasoning_tokens":%d}}}`,
		message, finishReason, reasoningTokens)}
}

// takeQuiz quizzes an engine that gives the replies after its preflight, and returns the requests of the quiz too.
func takeQuiz(t *testing.T, needs target.Needs, reply func(body gjson.Result) *page) (*traces.Quiz, []gjson.Result) {
	t.Helper()
	fake := &fakeEngine{pages: listing("m")}
	server := newServer(engine.Generic, fake)
	testenv.Check(t, server.Detect(t.Context()))
	needs.Policy = compose.Policy{Scale: 1, Salted: true}
	preflight, err := server.Check(t.Context(), needs)
	testenv.Check(t, err)
	fake.posts = nil
	fake.intercept = func(_ string, body gjson.Result) *page { return reply(body) }
	return preflight.Quiz(t.Context()), fake.posts
}

var needsChat = target.Needs{Recorded: []traces.Dialect{traces.OpenAIChat}}

func knowing(gjson.Result) *page { return answering(`"content":"`+everyAnswer+`"`, "stop", 0) }

func TestASoundEngineGetsEightShortGreedyQuestions(t *testing.T) {
	quiz, posts := takeQuiz(t, needsChat, knowing)
	if quiz.Right() != 8 || len(posts) != 8 {
		t.Fatalf("%d were right in %d requests, want 8 in 8", quiz.Right(), len(posts))
	}
	for _, body := range posts {
		hasMark := strings.HasPrefix(body.Get("messages.0.content").Str, "#")
		if body.Get("temperature").Raw != "0" || body.Get("max_tokens").Int() != 24 || hasMark {
			t.Errorf("got %s, want 24 tokens at temperature 0, without a mark", body.Raw)
		}
	}
}

func TestAnEchoGetsNothingRightAndIsSwayedByMarks(t *testing.T) {
	quiz, posts := takeQuiz(t, needsChat, func(body gjson.Result) *page {
		start := strings.Fields(body.Get("messages.0.content").Str)[:6]
		return answering(fmt.Sprintf(`"content":%q`, strings.Join(start, " ")), "stop", 0)
	})
	if quiz.Right() != 0 || quiz.Varies || !quiz.SwayedByMarks || len(posts) != 10 {
		t.Errorf("got %+v in %d requests, want none right, steady but for marks, in 10", quiz, len(posts))
	}
}

func TestAModelThatThinksGetsRoomToAnswer(t *testing.T) {
	for name, thinking := range map[string]*page{
		"hidden":      answering(`"content":""`, "length", 24),
		"apart":       answering(`"content":"","reasoning_content":"The user asks"`, "length", 0),
		"in the text": answering(`"content":"<think>The user asks"`, "length", 0),
	} {
		quiz, posts := takeQuiz(t, needsChat, func(body gjson.Result) *page {
			if body.Get("max_tokens").Int() < 100 {
				return thinking
			}
			return knowing(body)
		})
		if quiz.Right() != 8 || len(posts) != 9 {
			t.Errorf("%s: %d were right in %d requests, want 8 in 9", name, quiz.Right(), len(posts))
		}
	}
}

func TestAWordyModelGetsRoomOnlyIfThatHelps(t *testing.T) {
	preamble := answering(`"content":"Okay, so I need to figure out"`, "length", 0)
	quiz, posts := takeQuiz(t, needsChat, func(body gjson.Result) *page {
		if body.Get("max_tokens").Int() < 50 {
			return preamble
		}
		return knowing(body)
	})
	if quiz.Right() != 8 || len(posts) != 9 {
		t.Errorf("%d were right in %d requests, want 8 in 9", quiz.Right(), len(posts))
	}

	_, posts = takeQuiz(t, needsChat, func(gjson.Result) *page { return preamble })
	var tokens int64
	for _, body := range posts {
		tokens += body.Get("max_tokens").Int()
	}
	if tokens != 10*24+64 {
		t.Errorf("%d requests asked for %d tokens, want ten of 24 and one of 64", len(posts), tokens)
	}
}

func TestOneBrokenReplyDoesNotEndTheQuiz(t *testing.T) {
	quiz, _ := takeQuiz(t, needsChat, func(body gjson.Result) *page {
		if strings.Contains(body.Raw, "France") {
			return &page{status: http.StatusInternalServerError}
		}
		return knowing(body)
	})
	if quiz.Right() != 7 || len(quiz.Replies) != 7 {
		t.Errorf("got %+v, want 7 of 7 right", quiz)
	}
}

func TestThereIsNoQuizWithoutRepliesToMark(t *testing.T) {
	refused := func(gjson.Result) *page { return &page{status: http.StatusBadRequest} }
	neverDone := func(gjson.Result) *page { return answering(`"content":""`, "length", 24) }
	for _, test := range []struct {
		name     string
		needs    target.Needs
		reply    func(gjson.Result) *page
		requests int
	}{
		{"refused", needsChat, refused, 1},
		{"hidden reasoning without end", needsChat, neverDone, 9},
		{"no preflight", target.Needs{Recorded: needsChat.Recorded, NoProbes: true}, knowing, 0},
	} {
		quiz, posts := takeQuiz(t, test.needs, test.reply)
		if quiz != nil || len(posts) != test.requests {
			t.Errorf("%s: got %+v in %d requests, want none in %d", test.name, quiz, len(posts), test.requests)
		}
	}
}

func TestABarePromptEndsWhereTheAnswerBegins(t *testing.T) {
	needs := target.Needs{Recorded: []traces.Dialect{traces.OpenAICompletions}}
	_, posts := takeQuiz(t, needs, func(gjson.Result) *page { return nil })
	if got := posts[0].Get("prompt").Str; got != "Question: What is the capital of France?\nAnswer:" {
		t.Errorf("the prompt is %q", got)
	}
}
