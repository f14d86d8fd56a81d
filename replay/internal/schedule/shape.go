package schedule

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// maxOffset keeps a slowed-down trace within the range of a duration.
const maxOffset = 100 * 365 * 24 * time.Hour

// Shape says how a trace is turned into load. Its durations are on the replay's clock.
type Shape struct {
	// Speed divides the recorded times. It must be above 0.
	Speed float64
	// Load multiplies the sessions. It must be above 0.
	Load float64
	// Concurrency is the number of places in a closed loop. Zero means an open loop.
	Concurrency int
	// Causal makes each turn leave its think time after those that it depends on.
	Causal bool
	// Repeats is how many times the trace is played in a row, each time with fresh sessions. It multiplies Duration
	// too. Zero means 1.
	Repeats int

	// MaxIdle shortens every longer pause to this length. Zero keeps the pauses.
	MaxIdle time.Duration
	// Duration ends the sending this long after the warm-up. Zero means no limit.
	Duration time.Duration
	// Warmup and WarmupRequests are the time and the requests at the start that are not measured.
	Warmup         time.Duration
	WarmupRequests int
}

// waits reports whether a turn waits for those that it depends on.
func (s Shape) waits() bool { return s.Causal || s.Concurrency > 0 }

// Limit returns how long after the warm-up the sending ends, over all the repeats. It is zero if there is no limit.
func (s Shape) Limit() time.Duration { return s.Duration * time.Duration(max(1, s.Repeats)) }

// Scaled converts a recorded duration to the replay's clock.
func (s Shape) Scaled(d time.Duration) time.Duration {
	if s.Speed == 1 {
		return d
	}
	return time.Duration(min(float64(d)/s.Speed, float64(maxOffset)))
}

// pacer applies a shape's limits on time to turns, which it must get in order.
type pacer struct {
	shape Shape
	// turns counts the turns so far.
	turns int
	// skipped is the idle time that has been taken out so far.
	skipped time.Duration
	// busyUntil is when the last of the turns so far ended in the source.
	busyUntil time.Duration
	// measuredFrom is the offset of the first turn after the warm-up, once there is one.
	measuredFrom traces.Optional[time.Duration]
}

// place gives a turn its final offset and serial number, and says whether it is part of the warm-up. It reports false
// for a turn that lies beyond the Duration.
func (p *pacer) place(turn *Turn) bool {
	if p.shape.MaxIdle > 0 {
		p.shortenPause(turn)
	}
	turn.Serial = p.turns
	p.turns++
	turn.Warmup = turn.Serial < p.shape.WarmupRequests
	if p.shape.Concurrency > 0 {
		return true // A closed loop applies the other limits as it plays.
	}
	if turn.Warmup || turn.At < p.shape.Warmup {
		turn.Warmup = true
		return true
	}
	if !p.measuredFrom.Valid {
		p.measuredFrom = traces.Some(turn.At)
	}
	return p.shape.Duration == 0 || turn.At-p.measuredFrom.Value < p.shape.Limit()
}

func (p *pacer) shortenPause(turn *Turn) {
	idle := turn.At - p.busyUntil
	p.skipped += max(0, idle-p.shape.MaxIdle)
	p.busyUntil = max(p.busyUntil, turn.At+turn.Busy)
	turn.At -= p.skipped
	turn.Think.Value = min(turn.Think.Value, p.shape.MaxIdle)
}
