package summary

import (
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// Latencies has every known value of each latency and speed, in no particular order.
type Latencies struct {
	// These are in nanoseconds, and of successful requests.
	TTFT, TTFO, TPOT, EndToEnd []int64
	// These are in whole tokens a second, and of successful requests.
	PrefillSpeed, UncachedPrefillSpeed []int64
	// These are in nanoseconds, and of all requests, since they do not depend on the reply.
	Lateness, ThinkTime []int64

	// There is a chunk gap for nearly every output token, so one growing slice of them would set the peak of memory
	// each time that it was copied. They are kept in blocks instead: the full ones, and the one being filled.
	fullGapBlocks [][]int64
	gapBlock      []int64
}

// gapsPerBlock makes a block of chunk gaps half a megabyte.
const gapsPerBlock = 1 << 16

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

	// The chunks of several choices are interleaved, so their gaps are no reader's.
	if row.Reply.Choices <= 1 && !row.Time.Buffered() {
		chunks := row.Time.Chunks
		for i := 1; i < len(chunks); i++ {
			l.addGap(chunks[i] - chunks[i-1])
		}
	}
}

func (l *Latencies) addGap(gap time.Duration) {
	if len(l.gapBlock) == gapsPerBlock {
		l.fullGapBlocks = append(l.fullGapBlocks, l.gapBlock)
		l.gapBlock = make([]int64, 0, gapsPerBlock)
	}
	l.gapBlock = append(l.gapBlock, int64(gap))
}

// ChunkGaps returns a new slice with the nanoseconds between the chunks of all successful requests.
func (l *Latencies) ChunkGaps() []int64 {
	return slices.Concat(append(l.fullGapBlocks, l.gapBlock)...)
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
