package compare

import (
	"math"
	"time"
)

// Unit is what the values of a measure are in. Its values are those of analyze.Unit.
type Unit string

// The units.
const (
	Nanoseconds       Unit = "ns"
	TokensPerSecond   Unit = "tokens/s"
	RequestsPerSecond Unit = "requests/s"
	Share             Unit = "share"
	PerMillionTokens  Unit = "price per million output tokens"
)

// metric is something that is measured of each request. It is either a distribution, which has a mean and
// percentiles, or a rate, which is one figure for the whole run.
type metric struct {
	name           string
	unit           Unit
	higherIsBetter bool
	// invalidatedBy is the narrowest unequal work that withholds a verdict on it.
	invalidatedBy scope
	// needsStream says how far it rests on the times of chunks.
	needsStream streaming
	// isCount is set if it rests on no time at all, so that a disturbance leaves it as it is.
	isCount bool
	// needsSLO and needsPrice are set if it means nothing without that option.
	needsSLO, needsPrice bool

	// value returns a distribution's value for a successful request, or NaN if that is not known. It is nil for a
	// rate, and for the chunk gap, of which a request has many.
	value func(*request) float64
	// rate returns what a request adds above and below the line of a rate. The value is NaN if the request is left
	// out. It is nil for a distribution.
	rate func(*Side, *request) (value, per float64)
	// overTime marks a rate that goes by the run's duration, so that only neighbouring requests make a sensible group.
	overTime bool
}

// These metrics are named elsewhere in the package.
var (
	ttft = &metric{
		name:          "ttft",
		unit:          Nanoseconds,
		invalidatedBy: allMeasures,
		value:         func(r *request) float64 { return r.ttft },
	}
	tpot = &metric{
		name:          "tpot",
		unit:          Nanoseconds,
		invalidatedBy: allMeasures,
		needsStream:   unbuffered,
		value:         func(r *request) float64 { return r.tpot },
	}
	chunkGap = &metric{
		name:          "chunk_gap",
		unit:          Nanoseconds,
		invalidatedBy: allMeasures,
		needsStream:   chunkByChunk,
	}
	endToEnd = &metric{
		name:          "e2e",
		unit:          Nanoseconds,
		invalidatedBy: replyLengthMeasures,
		value:         func(r *request) float64 { return r.endToEnd },
	}
	throughputMetric = &metric{
		name:           "throughput",
		unit:           TokensPerSecond,
		higherIsBetter: true,
		invalidatedBy:  replyLengthMeasures,
		rate:           throughput,
		overTime:       true,
	}
	costMetric = &metric{
		name:          "cost",
		unit:          PerMillionTokens,
		invalidatedBy: replyLengthMeasures,
		needsPrice:    true,
		rate:          cost,
		overTime:      true,
	}
)

// metrics lists every metric, in the order of the reports.
var metrics = []*metric{
	ttft,
	{
		name:          "ttfo",
		unit:          Nanoseconds,
		invalidatedBy: replyLengthMeasures,
		value:         func(r *request) float64 { return r.ttfo },
	},
	tpot,
	chunkGap,
	endToEnd,
	{
		name:          "session_time",
		unit:          Nanoseconds,
		invalidatedBy: replyLengthMeasures,
		value:         func(r *request) float64 { return r.sessionTime },
	},
	{
		name:           "prefill_speed",
		unit:           TokensPerSecond,
		higherIsBetter: true,
		invalidatedBy:  allMeasures,
		value:          func(r *request) float64 { return r.prefillSpeed },
	},
	{
		name:           "user_speed",
		unit:           TokensPerSecond,
		higherIsBetter: true,
		invalidatedBy:  allMeasures,
		needsStream:    unbuffered,
		value:          func(r *request) float64 { return float64(time.Second) / r.tpot },
	},
	throughputMetric,
	{
		name:           "goodput",
		unit:           RequestsPerSecond,
		higherIsBetter: true,
		invalidatedBy:  replyLengthMeasures,
		needsSLO:       true,
		rate:           goodput,
		overTime:       true,
	},
	{
		name:           "within_slo",
		unit:           Share,
		higherIsBetter: true,
		invalidatedBy:  replyLengthMeasures,
		needsSLO:       true,
		rate:           shareWithinSLO,
	},
	costMetric,
	{
		name:           "cache_hits",
		unit:           Share,
		higherIsBetter: true,
		invalidatedBy:  allMeasures,
		isCount:        true,
		rate:           cacheHits,
	},
	{
		name:          "failures",
		unit:          Share,
		invalidatedBy: beyondAnyWork,
		isCount:       true,
		rate:          failures,
	},
}

func (m *metric) isRate() bool {
	return m.rate != nil
}

// throughput is successful output tokens over seconds.
func throughput(_ *Side, r *request) (value, per float64) {
	return r.successfulOutput(), r.timeShare / float64(time.Second)
}

// goodput is requests within the SLO over seconds.
func goodput(_ *Side, r *request) (value, per float64) {
	return oneIf(r.withinSLO), r.timeShare / float64(time.Second)
}

// shareWithinSLO is requests within the SLO over those that were neither cancelled nor read slowly.
func shareWithinSLO(_ *Side, r *request) (value, per float64) {
	return oneIf(r.withinSLO), oneIf(!r.cancelled && !r.slowClient)
}

// cost is the price of the engine's time over millions of successful output tokens.
func cost(s *Side, r *request) (value, per float64) {
	if s.hourlyPrice == 0 || s.run.Duration == nil {
		return math.NaN(), 0
	}
	return s.hourlyPrice * r.timeShare / float64(time.Hour), r.successfulOutput() / 1e6
}

// cacheHits is cached tokens over input tokens.
func cacheHits(_ *Side, r *request) (value, per float64) {
	return r.cached, float64(r.input)
}

// failures is failed requests over all requests.
func failures(_ *Side, r *request) (value, per float64) {
	return oneIf(r.failed()), 1
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// subset is some of the requests, chosen by what they were on the baseline.
type subset struct {
	name string
	has  func(*request) bool
}

var subsets = []*subset{
	{name: "prompts_under_1k", has: promptsBetween(1, 1000)},
	{name: "prompts_1k_to_4k", has: promptsBetween(1000, 4000)},
	{name: "prompts_4k_to_16k", has: promptsBetween(4000, 16_000)},
	{name: "prompts_16k_to_64k", has: promptsBetween(16_000, 64_000)},
	{name: "prompts_over_64k", has: promptsBetween(64_000, math.MaxInt64)},
	{name: "first_turns", has: func(r *request) bool { return !r.laterTurn }},
	{name: "later_turns", has: func(r *request) bool { return r.laterTurn }},
}

// promptsBetween chooses the prompts with at least from tokens, and fewer than to.
func promptsBetween(from, to int64) func(*request) bool {
	return func(r *request) bool {
		return from <= r.baselineInput && r.baselineInput < to
	}
}
