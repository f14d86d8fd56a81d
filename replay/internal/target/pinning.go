package target

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/traces"
)

const (
	// pinProbeTokens is the length that a reply is pinned to. It is more than a model needs to say "OK".
	pinProbeTokens = 24
	// thinkingPinProbeTokens replaces it for a model that thinks first.
	thinkingPinProbeTokens = 256
)

// checkPinning finds out whether the engine heeds pinning on each working route that should.
func (p *Preflight) checkPinning(ctx context.Context) error {
	// The list may grow meanwhile, since a route that does not pin gives way to chat.
	for i := 0; i < len(p.workingRoutes); i++ {
		if err := p.checkPinningOn(ctx, p.workingRoutes[i]); err != nil {
			return err
		}
	}
	return nil
}

// checkPinningOn tries ignore_eos alone, and then with min_tokens, which costs vLLM and SGLang work in every step.
func (p *Preflight) checkPinningOn(ctx context.Context, dialect traces.Dialect) error {
	if !p.needs.Pin || !p.Pins(dialect) {
		return nil
	}
	pr, row, err := p.sendPinned(ctx, dialect)
	if err != nil {
		return err
	}
	if !p.Pins(dialect) {
		// It refused ignore_eos, so each request will say that it was only capped, unless chat takes them.
		p.canGiveWayToChat(ctx, dialect)
		return nil
	}
	if reachedLimit(row) {
		return nil
	}
	holds, err := p.tryMinTokens(ctx, pr)
	if holds || err != nil {
		return err
	}
	usage := row.Reply.Usage
	switch {
	case usage.OutputEstimated:
	case p.canGiveWayToChat(ctx, dialect):
		p.UnpinnedRoutes = append(p.UnpinnedRoutes, dialect)
	default:
		p.addNote(fmt.Sprintf("the engine did not heed pinning on %s: told to generate %d tokens, it gave %d",
			row.Request.Path, row.Request.MaxTokens.Value, usage.Output.Value))
	}
	return nil
}

// sendPinned sends a probe whose reply would end before its limit unless it is pinned. It returns that probe and its
// row.
func (p *Preflight) sendPinned(ctx context.Context, dialect traces.Dialect) (probe, *traces.Row, error) {
	short := newProbe(dialect, "Answer with the one word OK.").pinnedTo(pinProbeTokens)
	row, err := p.send(ctx, short)
	if err != nil || !p.Pins(dialect) || !reachedLimit(row) || !isStillThinking(row) {
		return short, row, err
	}
	long := short.pinnedTo(thinkingPinProbeTokens)
	longRow, err := p.send(ctx, long)
	if err != nil {
		return short, row, ignoreRefusal(err) // The engine's context may be too small.
	}
	return long, longRow, nil
}

// tryMinTokens reports whether min_tokens holds the reply to a probe. If so, it is sent on that route from now on.
func (p *Preflight) tryMinTokens(ctx context.Context, pr probe) (holds bool, err error) {
	dialect := pr.Request.Dialect
	if !p.Kind.MinTokens || dialect != traces.OpenAIChat && dialect != traces.OpenAICompletions {
		return false, nil
	}
	before := p.MinTokensRoutes
	p.MinTokensRoutes = append(slices.Clone(before), dialect)
	row, err := p.send(ctx, pr)
	if err == nil && reachedLimit(row) && !p.Refuses(dialect, compose.MinTokens) {
		return true, nil
	}
	p.MinTokensRoutes = before
	return false, ignoreRefusal(err)
}

// reachedLimit reports whether a reply was as long as its limit, by the engine's count or else by its finish reason.
func reachedLimit(row *traces.Row) bool {
	if row.Reply.Usage.OutputEstimated {
		return wire.CutByLimit(row.Reply.FinishReason)
	}
	return row.Reply.Usage.Output.Value == row.Request.MaxTokens.Value
}

// isStillThinking reports whether a reply ended before its answer began.
func isStillThinking(row *traces.Row) bool {
	message := row.Reply.Message
	isInOpenTag := bytes.Contains(message, []byte("<think>")) && !bytes.Contains(message, []byte("</think>"))
	hasThought := row.Time.FirstToken.Valid || row.Reply.Usage.Reasoning.Value > 0
	return isInOpenTag || hasThought && !row.Time.FirstAnswer.Valid
}

// canGiveWayToChat reports whether a dialect's requests can be sent as chat. It probes that route if need be.
func (p *Preflight) canGiveWayToChat(ctx context.Context, dialect traces.Dialect) bool {
	if dialect == traces.OpenAIChat || dialect == traces.OpenAICompletions || !p.Serves(traces.OpenAIChat) {
		return false
	}
	if slices.Contains(p.workingRoutes, traces.OpenAIChat) {
		return true
	}
	return p.findRoute(ctx, []traces.Dialect{traces.OpenAIChat}, routeOutcomes{}) == nil
}
