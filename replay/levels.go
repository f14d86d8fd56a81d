package replay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay/internal/schedule"
)

// levels returns the distinct load levels that the options give. There is always at least one.
func (o Options) levels() []schedule.Shape {
	var levels []schedule.Shape
	for _, concurrency := range valuesOr(o.Concurrencies, 0) {
		for _, load := range valuesOr(o.Loads, 1) {
			for _, speed := range valuesOr(o.Speeds, 1) {
				level := schedule.Shape{
					Speed:          speed,
					Load:           load,
					Concurrency:    concurrency,
					Causal:         o.Timing == TimingCausal,
					Repeats:        o.Repeats,
					MaxIdle:        o.MaxIdle,
					Duration:       o.Duration,
					Warmup:         o.Warmup,
					WarmupRequests: o.WarmupRequests,
				}
				if !slices.Contains(levels, level) {
					levels = append(levels, level)
				}
			}
		}
	}
	return levels
}

// valuesOr returns the values, or only the fallback if there are none.
func valuesOr[T int | int64 | float64](values []T, fallback T) []T {
	if len(values) == 0 {
		return []T{fallback}
	}
	return values
}

// levelName returns the name of a level, such as "load=1", "speed=2" or "concurrency=8,causal".
func levelName(level schedule.Shape) string {
	var parts []string
	if level.Concurrency > 0 {
		parts = append(parts, "concurrency="+strconv.Itoa(level.Concurrency))
	} else if level.Load != 1 || level.Speed == 1 {
		parts = append(parts, "load="+strconv.FormatFloat(level.Load, 'f', -1, 64))
	}
	if level.Speed != 1 {
		parts = append(parts, "speed="+strconv.FormatFloat(level.Speed, 'f', -1, 64))
	}
	if level.Causal {
		parts = append(parts, string(TimingCausal))
	}
	return trials.Repeated(strings.Join(parts, ","), level.Repeats)
}

// describeShortfall says why a trial had the achieved load, and not that of its level.
func describeShortfall(level schedule.Shape, achieved float64) string {
	if level.Concurrency > 0 {
		return fmt.Sprintf(
			"the concurrency reached only %g, because no more of the trace's requests can run at once", achieved)
	}
	return fmt.Sprintf(
		"the load came to %.3g times the trace's requests, not %g, because it is made of whole sessions, "+
			"which here are few or uneven", achieved, level.Load)
}
