package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/explain"
	"github.com/reprise/reprise/analyze/internal/explain/join"
	"github.com/reprise/reprise/analyze/internal/serving"
)

// Latencies says what a run's requests waited for, as a whole.
type Latencies struct {
	// Basis says whether the parts come from a profile, or are estimates.
	Basis LatencyBasis `json:"basis"`
	// ClockSkew is how far the run's clock is ahead of the profile's, or 0 if they are taken to agree.
	// It is nil without a profile that tells.
	ClockSkew *time.Duration `json:"clock_skew_ns"`
	// ClockError is how far a time may still be off. It is nil if ClockSkew is.
	ClockError *time.Duration `json:"clock_error_ns"`
	// Unexplained counts the requests that failed, were not streamed, or lie partly outside the window.
	Unexplained int64 `json:"unexplained"`
	// TTFT and TPOT contrast the typical request with the slowest. Each is nil if no request has one.
	TTFT *Contrast `json:"ttft"`
	TPOT *Contrast `json:"tpot"`
	// Observations says what the run and the engine's metrics show, the costliest first.
	Observations []Observation `json:"observations"`
	// Overhead is what the profiler cost. It is nil unless the run has both a profiled and a measured round.
	Overhead *Overhead `json:"profiler_overhead"`
}

// LatencyBasis says where the parts of [Latencies] come from.
type LatencyBasis string

const (
	// FromProfile means that the requests were placed in the steps of a profile.
	FromProfile LatencyBasis = "profile"
	// FromRun means that the parts are estimates from the run alone.
	FromRun LatencyBasis = "run"
)

// Observation is something that the run or the engine's metrics show.
type Observation struct {
	// ID is queueing, cache_misses, preemption, decode_stalls, unexplained or client_lateness.
	ID string `json:"id"`
	// Text says what was seen, in whole sentences.
	Text string `json:"text"`
	// Cost is an estimate of the time that all the requests lost. It is nil if there is no estimate.
	Cost *time.Duration `json:"cost_ns"`
}

// Contrast sets the typical request against the slowest.
type Contrast struct {
	// Typical is the mean of the middle half of the requests.
	Typical Breakdown `json:"typical"`
	// Tail is the mean of the slowest twentieth.
	Tail Breakdown `json:"tail"`
}

// addRequests explains the requests of a run. With a nil join it goes by the run alone.
func (d *Diagnosis) addRequests(run *serving.Run, joined *explain.Joined) error {
	d.run = run.Trace
	d.joined = joined
	d.Simulated = d.Simulated || run.Simulated
	d.Predicted = run.Predicted
	d.Latency = &Latencies{Basis: FromRun, Observations: []Observation{}}

	requests := len(run.Requests)
	if joined == nil {
		run.Estimate()
		streamed := run.Streamed()
		d.Requests = make([]RequestLatency, 0, len(streamed))
		for _, r := range streamed {
			d.addRequest(explain.ByRun(run, r))
		}
	} else {
		d.Requests = []RequestLatency{}
		for _, e := range joined.Explain(d.record) {
			d.addRequest(e)
		}
		requests = joined.Overlapping
		run = &serving.Run{Trace: run.Trace, Requests: joined.Explained()}
		d.Latency.Basis = FromProfile
		d.Latency.setClock(joined.Clock)
		if skew := d.Latency.ClockSkew.Abs(); skew > time.Second {
			d.Warnings = append(d.Warnings, fmt.Sprintf(
				"the run fits only if the clocks are %v apart; if they are not, this is another run of the same trace",
				skew.Round(time.Millisecond)))
		}
	}
	d.Latency.Unexplained = int64(requests - len(d.Requests))
	d.Latency.TTFT, d.Latency.TPOT = contrastRequests(d.Requests)
	if len(d.Requests) > 0 {
		for _, observation := range run.Observe(joined == nil) {
			d.Latency.Observations = append(d.Latency.Observations, Observation(observation))
		}
	}
	var err error
	d.Latency.Overhead, err = ProfilerOverhead(run.Trace)
	return err
}

func (d *Diagnosis) addRequest(e explain.Explanation) {
	request := describeRequestLatency(e, d.Simulated)
	request.Predicted = d.Predicted
	d.Requests = append(d.Requests, request)
}

func (l *Latencies) setClock(clock join.Clock) {
	l.ClockSkew = new(time.Duration(clock.Skew))
	l.ClockError = new(time.Duration(clock.Error))
}

// perToken is a time that is shared among some tokens.
type perToken struct {
	*Breakdown
	tokens time.Duration
}

func contrastRequests(requests []RequestLatency) (ttft, tpot *Contrast) {
	var firstTokens, laterTokens []perToken
	for i := range requests {
		r := &requests[i]
		firstTokens = append(firstTokens, perToken{&r.TTFT, 1})
		if r.OutputTokens > 1 && r.Decode.Total > 0 {
			laterTokens = append(laterTokens, perToken{&r.Decode, time.Duration(r.OutputTokens - 1)})
		}
	}
	return contrast(firstTokens), contrast(laterTokens)
}

// contrast sorts the times, and returns nil if there are none.
func contrast(times []perToken) *Contrast {
	n := len(times)
	if n == 0 {
		return nil
	}
	slices.SortStableFunc(times, func(a, b perToken) int { return cmp.Compare(a.Total/a.tokens, b.Total/b.tokens) })
	quarter := n / 4
	twentieth := (n + 19) / 20
	return &Contrast{Typical: meanPerToken(times[quarter : n-quarter]), Tail: meanPerToken(times[n-twentieth:])}
}

// meanPerToken returns the mean of some times. Its parts and its owners each sum to its total exactly.
func meanPerToken(times []perToken) Breakdown {
	var total time.Duration
	partSums := make([]int64, join.Parts)
	ownerSums := map[string]int64{}
	for _, t := range times {
		total += t.Total / t.tokens
		for part, ns := range t.Parts.indexed() {
			partSums[part] += int64(ns / t.tokens)
		}
		for owner, ns := range t.Owners {
			ownerSums[owner] += int64(ns / t.tokens)
		}
	}
	mean := Breakdown{Total: total / time.Duration(len(times))}
	var parts [join.Parts]time.Duration
	explain.Apportion(int64(mean.Total), partSums, func(part int, ns int64) { parts[part] = time.Duration(ns) })
	mean.Parts = namedParts(parts)
	if len(ownerSums) == 0 {
		return mean
	}
	owners := slices.Sorted(maps.Keys(ownerSums))
	var weights []int64
	for _, owner := range owners {
		weights = append(weights, ownerSums[owner])
	}
	mean.Owners = map[string]time.Duration{}
	explain.Apportion(int64(mean.Total), weights, func(i int, ns int64) { mean.Owners[owners[i]] = time.Duration(ns) })
	return mean
}
