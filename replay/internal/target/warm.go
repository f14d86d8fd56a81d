package target

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Wake sends one small request, since Ollama unloads a model that sat idle while
// other targets ran.
func (p *Preflight) Wake(ctx context.Context) error {
	if p.main == "" {
		return nil
	}
	_, err := p.send(ctx, newProbe(p.main, "Say hello."))
	return err
}

// Warm makes a new engine compile and allocate for a long prompt and for a batch.
// It takes the length of the trace's longest prompt.
func (p *Preflight) Warm(ctx context.Context, longest int64) error {
	const longTokens, shortTokens, outputTokens, batch = 2048, 64, 16, 4
	if p.main == "" {
		return nil
	}
	send := func(tokens int64) error {
		if _, err := p.send(ctx, proseProbe(p.main, max(1, min(tokens, longest)), outputTokens)); !isRefusal(err) {
			return err
		}
		return nil // the trace's own requests will show what that means
	}
	if err := send(longTokens); err != nil {
		return err
	}
	var together errgroup.Group
	for range batch {
		together.Go(func() error { return send(shortTokens) })
	}
	return together.Wait()
}
