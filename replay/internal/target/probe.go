package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

const (
	// greeting is the prompt of a probe whose text does not matter.
	greeting = "Say hello."
	// probeTries is how often a probe is sent if its reply is broken, which a model's random words can cause.
	probeTries = 3
)

// probeBodies holds the smallest request of each dialect, as a format that takes the prompt as a JSON string.
var probeBodies = map[traces.Dialect]string{
	traces.OpenAIChat:         `{"messages":[{"role":"user","content":%s}],"max_tokens":1}`,
	traces.OpenAICompletions:  `{"prompt":%s,"max_tokens":1}`,
	traces.OpenAIResponses:    `{"input":%s,"max_output_tokens":16,"store":false}`,
	traces.OpenAIEmbeddings:   `{"input":%s}`,
	traces.AnthropicMessages:  `{"messages":[{"role":"user","content":%s}],"max_tokens":1}`,
	traces.OllamaChat:         `{"messages":[{"role":"user","content":%s}],"options":{"num_predict":1}}`,
	traces.OllamaGenerate:     `{"prompt":%s,"options":{"num_predict":1}}`,
	traces.OllamaEmbed:        `{"input":%s}`,
	traces.LlamaCppCompletion: `{"prompt":%s,"n_predict":1}`,
	traces.TGIGenerate:        `{"inputs":%s,"parameters":{"max_new_tokens":1}}`,
	traces.SGLangGenerate:     `{"text":%s,"sampling_params":{"max_new_tokens":1}}`,
}

// probe is a request of our own. It is composed from a row and a policy as the measured ones are, so that it tests what
// they will send.
type probe struct {
	traces.Row
	compose.Policy
}

// newProbe returns the smallest request of a dialect with the prompt.
func newProbe(dialect traces.Dialect, prompt string) probe {
	return probeWithBody(dialect, fmt.Sprintf(probeBodies[dialect], []byte(rawjson.Quote(prompt))))
}

func probeWithBody(dialect traces.Dialect, body string) probe {
	return probe{
		Row:    traces.Row{Request: traces.Request{Dialect: dialect, Body: []byte(body)}},
		Policy: compose.Policy{Scale: 1},
	}
}

// pinnedTo returns the probe with its reply held to a length.
func (pr probe) pinnedTo(tokens int64) probe {
	pr.Pin = true
	pr.Reply.Usage.Output = traces.Some(tokens)
	return pr
}

// madeUpProbe returns a probe of the given lengths, whose made-up prompt starts like no other request's.
func madeUpProbe(dialect traces.Dialect, inputTokens, outputTokens int64) probe {
	usage := traces.Usage{Input: traces.Some(inputTokens), Output: traces.Some(outputTokens)}
	return probe{
		Row:    traces.Row{ID: "probe", Request: traces.Request{Dialect: dialect}, Reply: traces.Reply{Usage: usage}},
		Policy: compose.Policy{Scale: 1, Pin: true, Salted: true, Salt: rand.Uint64()},
	}
}

// probeError is the failure of a probe.
type probeError struct {
	path string
	// status is that of the response. It is 0 if there was none.
	status int
	kind   traces.ErrorKind
	// message is the engine's own words, without keys.
	message string
}

func (e *probeError) Error() string {
	return fmt.Sprintf("a trial request to %s failed: %s", e.path, e.message)
}

// isRefusal reports whether the engine answered a probe, and said no.
func isRefusal(err error) bool {
	failed, ok := errors.AsType[*probeError](err)
	return ok && failed.kind != traces.ErrorTransport && failed.kind != traces.ErrorTimeout
}

// ignoreRefusal returns nil for a refusal, and any other error as it is.
func ignoreRefusal(err error) error {
	if isRefusal(err) {
		return nil
	}
	return err
}

// hasStatus reports whether err is the failure of a probe with one of the HTTP statuses.
func hasStatus(err error, statuses ...int) bool {
	failed, ok := errors.AsType[*probeError](err)
	return ok && slices.Contains(statuses, failed.status)
}

// send sends a probe, and returns its row if it succeeds. Until the preflight has ended, it also learns what the target
// refuses in the probe, and sends it without that.
func (p *Preflight) send(ctx context.Context, pr probe) (*traces.Row, error) {
	if p.hasEnded {
		return p.sendAsIs(ctx, pr)
	}
	return p.negotiate(ctx, pr)
}

// compose builds the request of a probe, by what is known of the target so far.
func (p *Preflight) compose(pr probe) (*compose.Request, error) {
	pr.Request.Model = cmp.Or(pr.Request.Model, p.needs.Model)
	composer := compose.Composer{Abilities: p.Abilities, Policy: pr.Policy}
	return composer.Compose(&schedule.Turn{Source: &schedule.Source{Row: pr.Row}}, nil)
}

// sendAsIs sends a probe, and returns its row if it succeeds. It changes nothing of the preflight.
func (p *Preflight) sendAsIs(ctx context.Context, pr probe) (*traces.Row, error) {
	request, err := p.compose(pr)
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		row, err := p.exchangePatiently(ctx, request)
		if err != nil {
			return nil, err
		}
		reply := &row.Reply
		if reply.Outcome == traces.OK {
			return row, nil
		}
		if isUnauthorized(reply.Status) {
			return nil, fmt.Errorf("HTTP %d: %w", reply.Status, ErrUnauthorized)
		}
		isBrokenReply := reply.Status == http.StatusOK && reply.ErrorKind != traces.ErrorTimeout
		if !isBrokenReply || try == probeTries {
			message := p.server.Secrets.Error(reply.Error)
			return nil, &probeError{path: request.Path, status: reply.Status, kind: reply.ErrorKind, message: message}
		}
	}
}

// exchange sends a request once, and returns its row however the engine answered.
func (p *Preflight) exchange(ctx context.Context, request *compose.Request) (*traces.Row, error) {
	row := &traces.Row{Request: request.Request}
	row.Request.Prefix = traces.Prefix{}
	post, err := p.server.NewRequest(&row.Request)
	if err != nil {
		return nil, err
	}
	limits := Limits{Timeout: p.needs.Timeout}
	_ = p.server.Exchange(ctx, post, row, request.OffersTools, time.Now(), limits) // The row holds the error too.
	return row, context.Cause(ctx)
}

// countInput sends a probe, and returns the engine's own count of its prompt, or 0 if the engine gives none.
func (p *Preflight) countInput(ctx context.Context, pr probe) (int64, error) {
	row, err := p.send(ctx, pr)
	if err != nil || row.Reply.Usage.InputEstimated {
		return 0, err
	}
	return row.Reply.Usage.Input.Value, nil
}
