package target

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/sketch"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const (
	// answerTokens is the limit of a reply to a question. It leaves room for a whole sentence.
	answerTokens = 24
	// wordyAnswerTokens replaces it for a model that turns out to come to the point only then.
	wordyAnswerTokens = 64
	// reasonedAnswerTokens replaces it for a model that turns out to think before it answers.
	reasonedAnswerTokens = 512
)

// question is one that even a model of 135 million parameters answers at 4 bits a weight.
type question struct {
	text string
	// answer is a word, in small letters, that a right reply holds and the question does not.
	answer string
}

var questions = []question{
	{"What is the capital of France?", "paris"},
	{"What is the opposite of hot?", "cold"},
	{"What is the capital of Japan?", "tokyo"},
	{"Who wrote Romeo and Juliet?", "shakespeare"},
	{"Which is the largest planet in the solar system?", "jupiter"},
	{"Which language is spoken in Mexico?", "spanish"},
	{"What is the largest ocean on Earth?", "pacific"},
	{"What is the capital of Italy?", "rome"},
}

// quizzer asks an engine the questions, one at a time.
type quizzer struct {
	preflight *Preflight
	route     traces.Dialect
	limit     int64
	// triedWordy is set once wordyAnswerTokens has been tried, which is not done twice.
	triedWordy bool
}

// Quiz asks the engine a few questions with known answers, at temperature 0. It returns nil if the preflight sent no
// probes, if no route generates text, or if under half of the replies can be marked. It stops at the first request that
// gets no reply or is refused, since the trial will show what that means.
func (p *Preflight) Quiz(ctx context.Context) *traces.Quiz {
	q := &quizzer{preflight: p, route: p.quizRoute(), limit: answerTokens}
	if q.route == "" {
		return nil
	}
	quiz := &traces.Quiz{}
	var marked []question
	for _, asked := range questions {
		row, err := q.ask(ctx, asked)
		if isRefusal(err) && hasStatus(err, http.StatusOK, http.StatusInternalServerError) {
			continue // An engine's parser may fail on one reply, and not on the next.
		}
		if err != nil {
			break
		}
		if !showsNothingYet(&row.Reply) {
			quiz.Replies = append(quiz.Replies, asked.mark(&row.Reply))
			marked = append(marked, asked)
		}
	}
	if 2*len(marked) < len(questions) {
		return nil
	}
	if !quiz.Passed() {
		// Such an engine can only be held to another's replies, so it matters whether it even gives its own again.
		first := sketch.Parse(quiz.Replies[0].Sketch)
		quiz.Varies = !q.repeats(ctx, q.probe(marked[0]), first)
		quiz.SwayedByMarks = !q.repeats(ctx, withMark(q.probe(marked[0])), first)
	}
	return quiz
}

// quizRoute returns the working route that suits questions best, or "" if none generates text.
func (p *Preflight) quizRoute() traces.Dialect {
	if slices.Contains(p.workingRoutes, traces.OpenAIChat) {
		return traces.OpenAIChat
	}
	for _, dialect := range p.workingRoutes {
		if !wire.Embeds(dialect) {
			return dialect
		}
	}
	return ""
}

// ask asks a question. If the reply reaches its limit before the answer, it may ask again with a higher one.
func (q *quizzer) ask(ctx context.Context, asked question) (*traces.Row, error) {
	row, err := q.preflight.send(ctx, q.probe(asked))
	if err != nil || !wire.CutByLimit(row.Reply.FinishReason) || asked.isAnsweredBy(&row.Reply) {
		return row, err
	}
	if q.limit < reasonedAnswerTokens && reasons(&row.Reply) {
		q.limit = reasonedAnswerTokens
		return q.preflight.send(ctx, q.probe(asked))
	}
	if q.limit > answerTokens || q.triedWordy {
		return row, nil
	}
	q.triedWordy = true
	q.limit = wordyAnswerTokens
	longer, err := q.preflight.send(ctx, q.probe(asked))
	if err != nil || asked.isAnsweredBy(&longer.Reply) {
		return longer, err
	}
	q.limit = answerTokens
	return row, nil
}

// repeats reports whether a probe gets a reply like an earlier one.
func (q *quizzer) repeats(ctx context.Context, pr probe, earlier *sketch.Sketch) bool {
	row, err := q.preflight.send(ctx, pr)
	if err != nil {
		return false
	}
	again := sketch.Key{}.Of(&row.Reply)
	return sketch.Comparable(again, earlier) && again.Agrees(earlier)
}

// probe returns the request for a question. It has no cache mark, so that every run sends the same prompt.
func (q *quizzer) probe(asked question) probe {
	prompt := asked.text + " Answer briefly."
	if takesBarePrompt(q.route) {
		prompt = "Question: " + asked.text + "\nAnswer:"
	}
	pr := newProbe(q.route, prompt)
	body := rawjson.Parse(pr.Request.Body).Object()
	for _, name := range []string{"options", "parameters", "sampling_params"} {
		if settings := body.Get(name); settings != nil {
			pr.Request.Body = body.With(name, q.withGreedyLimit(settings.Object()).Value()).Value()
			return pr
		}
	}
	pr.Request.Body = q.withGreedyLimit(body).Value()
	return pr
}

// withGreedyLimit sets the temperature and the limit. The composer gives the limit the name that its route has for it.
func (q *quizzer) withGreedyLimit(settings rawjson.Object) rawjson.Object {
	settings = settings.With("max_tokens", rawjson.Number(q.limit))
	if q.route == traces.TGIGenerate {
		return settings // This route refuses a temperature of 0, and samples only if it is asked to.
	}
	return settings.With("temperature", rawjson.Number(0))
}

func withMark(pr probe) probe {
	pr.Salted = true
	pr.Salt = rand.Uint64()
	return pr
}

// takesBarePrompt reports whether a route continues its prompt, without a chat template.
func takesBarePrompt(dialect traces.Dialect) bool {
	bare := []traces.Dialect{
		traces.OpenAICompletions, traces.LlamaCppCompletion, traces.TGIGenerate, traces.SGLangGenerate,
	}
	return slices.Contains(bare, dialect)
}

// reasons reports whether a reply has reasoning, which may be hidden or left in its text.
func reasons(reply *traces.Reply) bool {
	content, reasoning := textsOf(reply)
	return reply.Usage.Reasoning.Value > 0 || reasoning != "" || strings.Contains(content, "<think>")
}

// showsNothingYet reports whether a reply reached its limit in reasoning that it does not show.
func showsNothingYet(reply *traces.Reply) bool {
	content, reasoning := textsOf(reply)
	return reasons(reply) && wire.CutByLimit(reply.FinishReason) && strings.TrimSpace(content+reasoning) == ""
}

func textsOf(reply *traces.Reply) (content, reasoning string) {
	message := gjson.ParseBytes(reply.Message)
	return message.Get("content").Str, message.Get("reasoning_content").Str
}

// isAnsweredBy reports whether a reply or its reasoning holds the answer.
func (q question) isAnsweredBy(reply *traces.Reply) bool {
	content, reasoning := textsOf(reply)
	return slices.Contains(slices.Collect(sketch.Words(reasoning+" "+content)), q.answer)
}

func (q question) mark(reply *traces.Reply) traces.QuizReply {
	marked := traces.QuizReply{Question: q.text, Right: q.isAnsweredBy(reply), Sketch: sketch.Key{}.Of(reply).String()}
	if !reply.Usage.InputEstimated {
		marked.InputTokens = reply.Usage.Input.Value
	}
	return marked
}
