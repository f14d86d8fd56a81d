package summary

import (
	"math"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// Latencies has every known value of each latency and speed, in no particular order. The gaps between chunks are too
// many for that: see [NewGapCounter].
type Latencies struct {
	// These are in nanoseconds, and of successful requests.
	TTFT, TTFO, TPOT, EndToEnd []int64
	// These are in whole tokens a second, and of successful requests.
	PrefillSpeed, UncachedPrefillSpeed []int64
	// These are in nanoseconds, and of all requests, since they do not depend on the reply.
	Lateness, ThinkTime []int64
}

func (l *Latencies) add(row *traces.Row, links link.Links) {
	l.Lateness = appendDuration(l.Lateness, row.Lateness())
	l.ThinkTime = appendDuration(l.ThinkTime, links.Think)
	if !row.Succeeded() || row.Time.SlowClient {
		return
	}
	l.TTFT = appendDuration(l.TTFT, row.TTFT())
	l.TTFO = appendDuration(l.TTFO, row.TTFO())
	l.TPOT = appendDuration(l.TPOT, row.TPOT())
	l.EndToEnd = appendDuration(l.EndToEnd, row.EndToEnd())
	l.PrefillSpeed = appendSpeed(l.PrefillSpeed, row.PrefillSpeed())
	l.UncachedPrefillSpeed = appendSpeed(l.UncachedPrefillSpeed, row.UncachedPrefillSpeed())
}

func appendDuration(values []int64, d traces.Optional[time.Duration]) []int64 {
	if !d.Valid {
		return values
	}
	return append(values, int64(d.Value))
}

func appendSpeed(values []int64, speed traces.Optional[float64]) []int64 {
	if !speed.Valid {
		return values
	}
	return append(values, int64(math.Round(speed.Value)))
}
