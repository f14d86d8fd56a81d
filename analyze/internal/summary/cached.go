package summary

import (
	"fmt"

	"github.com/reprise/reprise/traces"
)

// FarCachedShare is how far the cached share of a replay's input may be from that of its capture before the two did
// different work. It leaves room for another block size, and for what was cached before the capture began.
const FarCachedShare = 0.10

// LostCacheAdvice says what to look at when a replay finds less in the cache than its capture did.
const LostCacheAdvice = "check the engine's prefix cache, --cache, --prime and --replies live, and for a fleet " +
	"--routing or the header that its router reads (--session-header)"

// CacheUse sums the input of some requests, and the part of it that was cached.
type CacheUse struct{ cached, input int64 }

func (c *CacheUse) add(cached, input int64) {
	c.cached += cached
	c.input += input
}

// Cached returns the cached tokens, which are unknown without any input.
func (c CacheUse) Cached() traces.Optional[int64] {
	return traces.Optional[int64]{Value: c.cached, Valid: c.input > 0}
}

// Share returns the cached share of the input, which is unknown without any.
func (c CacheUse) Share() traces.Optional[float64] {
	if c.input == 0 {
		return traces.Optional[float64]{}
	}
	return traces.Some(float64(c.cached) / float64(c.input))
}

// CacheFidelity sets a replay's cache hits beside those of its source, over the requests of which both are known.
type CacheFidelity struct{ Own, Source CacheUse }

func (c *CacheFidelity) add(row *traces.Row) {
	usage := &row.Reply.Usage
	if usage.Cached.Valid && row.Trial.SourceCached.Valid {
		c.Own.add(usage.Cached.Value, usage.Input.Value)
		c.Source.add(row.Trial.SourceCached.Value, row.Trial.SourceInput.Value)
	}
}

// Warning returns a sentence if the two shares are far apart, and otherwise "".
func (c *CacheFidelity) Warning() string {
	own := c.Own.Share()
	source := c.Source.Share()
	shares := fmt.Sprintf("%.0f%% of the input was cached, against %.0f%% when it was recorded",
		100*own.Value, 100*source.Value)
	switch {
	case !own.Valid || !source.Valid:
		return ""
	case own.Value < source.Value-FarCachedShare:
		return shares + ", so the engine had more to compute than in production; " + LostCacheAdvice
	case own.Value > source.Value+FarCachedShare:
		return shares + ", so the engine had less to compute than in production"
	}
	return ""
}
