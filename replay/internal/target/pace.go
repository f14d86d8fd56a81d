package target

import (
	"context"
	"time"
)

// These are the number and the sizes of the requests that time an engine.
const (
	paceProbes       = 3
	paceInputTokens  = 32
	paceOutputTokens = 8
)

// Pace returns the time for a token in each of a few small requests, which it sends one at a time. It returns nil if
// the preflight sent no probes, if any of these fails or shows no TPOT, and for a hosted API, which is never idle.
func (p *Preflight) Pace(ctx context.Context) []time.Duration {
	if p.probeRoute == "" || p.Kind.Hosted {
		return nil
	}
	var paces []time.Duration
	for range paceProbes {
		row, err := p.send(ctx, madeUpProbe(p.probeRoute, paceInputTokens, paceOutputTokens))
		if err != nil || !row.TPOT().Valid {
			return nil
		}
		paces = append(paces, row.TPOT().Value)
	}
	return paces
}
