package flagvalue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

// SLO is a flag for limits such as ttft=500ms,tpot.p99=50ms.
type SLO struct {
	// Limits gets those that name no percentile, and Percentiles the others.
	Limits      *traces.SLO
	Percentiles *[]traces.PercentileLimit
}

// Set reads some limits, and leaves the others as they are.
func (s SLO) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if !s.setLimit(item) {
			return fmt.Errorf("%q is not a limit; give any of ttft=500ms,tpot=50ms,e2e=10s, "+
				"or a percentile such as ttft.p99=500ms", item)
		}
	}
	return nil
}

// setLimit reads one limit, and reports whether it is one.
func (s SLO) setLimit(item string) bool {
	subject, value, _ := strings.Cut(strings.Replace(item, "<=", "=", 1), "=")
	name, statistic, hasStatistic := strings.Cut(strings.ToLower(strings.TrimSpace(subject)), ".")
	latency := traces.Latency(name)
	duration, err := time.ParseDuration(strings.TrimSpace(value))
	if s.Limits.Limit(latency) == nil || err != nil || duration <= 0 {
		return false
	}
	if !hasStatistic {
		*s.Limits.Limit(latency) = duration
		return true
	}
	percent, err := strconv.ParseFloat(strings.TrimPrefix(strings.Replace(statistic, "median", "50", 1), "p"), 64)
	isPercentile := percent > 0 && percent < 100
	if err != nil || !isPercentile {
		return false
	}
	// The list is copied, since a plan's workloads start from the same one.
	others := slices.DeleteFunc(slices.Clone(*s.Percentiles), func(p traces.PercentileLimit) bool {
		return p.Latency == latency && p.Percent == percent
	})
	*s.Percentiles = slices.Concat(
		others,
		[]traces.PercentileLimit{{Latency: latency, Percent: percent, Limit: duration}},
	)
	return true
}

// String is empty, so that help shows no default.
func (s SLO) String() string { return "" }

// Type names the value in help.
func (s SLO) Type() string { return "limits" }
