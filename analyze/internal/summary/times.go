package summary

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// Times keeps when requests were sent and when they ended, in nanoseconds on the trace's clock.
type Times struct {
	// Stated is the duration by the load tool that sent the requests, or 0. It counts only if they have no times.
	Stated time.Duration

	// clock is that of the first row, and mixedClocks is set if another row has another.
	clock       traces.Clock
	mixedClocks bool

	// sent has the send time of every request, in order.
	sent []int64
	// starts and ends have the send times and the end times of the requests that lasted some time.
	starts, ends []int64
	// lastEnd is the latest end. It is unknown if no row has one.
	lastEnd traces.Optional[int64]
}

func (t *Times) add(timing *traces.Timing) {
	if len(t.sent) == 0 {
		t.clock = timing.Clock
	}
	if timing.Clock != t.clock {
		t.mixedClocks = true
	}
	t.sent = append(t.sent, timing.Sent)

	end := timing.Sent + int64(timing.End.Value)
	if timing.End.Valid && (!t.lastEnd.Valid || end > t.lastEnd.Value) {
		t.lastEnd = traces.Some(end)
	}
	if timing.End.Value > 0 {
		t.starts = append(t.starts, timing.Sent)
		t.ends = append(t.ends, end)
	}
}

// hasOneClock reports whether there are rows, and all have times on the same clock.
func (t *Times) hasOneClock() bool {
	return t.clock != traces.NoClock && !t.mixedClocks
}

// Span returns the time from the first arrival to the last. It is unknown unless all rows are on one clock.
func (t *Times) Span() traces.Optional[time.Duration] {
	if !t.hasOneClock() {
		return traces.Optional[time.Duration]{}
	}
	return traces.Some(time.Duration(t.sent[len(t.sent)-1] - t.sent[0]))
}

// Duration returns the time from the first arrival to the last end. It is unknown if the span is, or every end.
func (t *Times) Duration() traces.Optional[time.Duration] {
	if t.clock == traces.NoClock && t.Stated > 0 {
		return traces.Some(t.Stated)
	}
	if !t.hasOneClock() || !t.lastEnd.Valid {
		return traces.Optional[time.Duration]{}
	}
	return traces.Some(time.Duration(t.lastEnd.Value - t.sent[0]))
}

// PerSecond divides a count by the duration. It is unknown unless the duration is positive.
func (t *Times) PerSecond(count int64) traces.Optional[float64] {
	duration := t.Duration().Value
	if duration <= 0 {
		return traces.Optional[float64]{}
	}
	return traces.Some(float64(count) / duration.Seconds())
}

// Load returns the load over time, or nil unless the span is positive.
func (t *Times) Load() *Load {
	span := t.Span().Value
	if span <= 0 {
		return nil
	}
	return &Load{span: span, sent: t.sent, starts: t.starts, ends: t.ends}
}
