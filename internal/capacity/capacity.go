// Package capacity decides whether an engine sustained the load of one trial within an SLO.
//
// A share of requests within the SLO is not enough. A short trial ends before a growing queue has made anything late,
// and thirty requests cannot show 99%. The search, the comparison of stored runs and the predictor all go by this one
// test.
package capacity

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/reprise/reprise/traces"
)

// Outcome is how a trial stands against an SLO.
type Outcome string

// The outcomes. Only Missed means that too few requests met the SLO.
const (
	// Sustained means that enough requests met the SLO, that the sample shows it, and that no queue was growing.
	Sustained Outcome = "sustained"
	Missed    Outcome = "missed"
	// Growing means that the queue grew throughout, so that a longer trial would miss the SLO.
	Growing Outcome = "queue_growing"
	// Unproven means that the trial is too small or too short to tell.
	Unproven Outcome = "unproven"
)

// Judgement is an outcome with its reason.
type Judgement struct {
	Outcome Outcome
	// Reason says why the load does not count, as a clause. It is empty if it does.
	Reason string
}

const (
	// confidence is how sure it must be that the true share is as high as the SLO asks.
	confidence = 0.95
	// shownOfAll is the share that must be shown if the SLO asks for all requests, since no sample can show that.
	shownOfAll = 0.99
)

// requirement is limits that a share of the requests must meet, with the count of those that did.
type requirement struct {
	// name completes "met ...".
	name  string
	slo   traces.SLO
	share float64
	met   int64
}

// Trial collects the measured requests of one load. Its rounds may be added in any order, and so may their requests.
type Trial struct {
	requirements []requirement
	// judged counts the requests that were neither cancelled nor read slowly.
	judged int64
	// rounds has the successful requests of each round, if they have times.
	rounds map[int64][]passage
	// closedLoop is set if a fixed number of clients sent the requests, so that no queue can grow.
	closedLoop bool
}

// NewTrial returns a trial without requests. closedLoop says whether a fixed number of clients sent them.
func NewTrial(objective traces.Objective, closedLoop bool) *Trial {
	return &Trial{requirements: requirementsOf(objective), rounds: map[int64][]passage{}, closedLoop: closedLoop}
}

func requirementsOf(objective traces.Objective) []requirement {
	var all []requirement
	if objective.SLO != (traces.SLO{}) {
		all = append(all, requirement{name: "the SLO", slo: objective.SLO, share: objective.Share})
	}
	for _, p := range objective.Percentiles {
		only := traces.Objective{Percentiles: []traces.PercentileLimit{p}}
		name := fmt.Sprintf("%s=%v", p.Latency, p.Limit)
		all = append(all, requirement{name: name, slo: only.PerRequest(), share: p.Percent / 100})
	}
	return all
}

// Add counts a measured request.
func (t *Trial) Add(row *traces.Row) {
	if row.Reply.Outcome == traces.Cancelled || row.Succeeded() && row.Time.SlowClient {
		return
	}
	t.judged++
	for i := range t.requirements {
		if t.requirements[i].slo.Met(row) {
			t.requirements[i].met++
		}
	}
	if !t.closedLoop && row.Succeeded() && row.Time.Clock != traces.NoClock && row.Time.End.Valid {
		round := row.Trial.Round.Value
		t.rounds[round] = append(t.rounds[round], passageOf(row))
	}
}

// Require adds a requirement of which only the result is known: the share of the requests so far that met it.
func (t *Trial) Require(share, achieved float64) {
	met := int64(math.Round(achieved * float64(t.judged)))
	t.requirements = append(t.requirements, requirement{name: "the SLO", share: share, met: met})
}

// Requests counts the requests that are held to the SLO.
func (t *Trial) Requests() int64 { return t.judged }

// Judge returns how the trial stands.
func (t *Trial) Judge() Judgement {
	if t.judged == 0 {
		return Judgement{Outcome: Unproven, Reason: "nothing was measured"}
	}
	for _, r := range t.requirements {
		// The subtraction keeps a share that is exactly met from failing by a rounding error.
		if float64(r.met) < r.share*float64(t.judged)-1e-9 {
			reason := fmt.Sprintf("%d of %d requests met %s, but %s must meet it", r.met, t.judged, r.name, percent(r.share))
			return Judgement{Outcome: Missed, Reason: reason}
		}
	}
	if growth := t.describeGrowth(); growth != "" {
		return Judgement{Outcome: Growing, Reason: "the queue was growing: " + growth}
	}
	for _, r := range t.requirements {
		if !supports(r.met, t.judged, shown(r.share)) {
			return Judgement{Outcome: Unproven, Reason: r.describeDoubt(t.judged)}
		}
	}
	if span, latency := t.Length(); span < settlingLatencies*latency {
		reason := fmt.Sprintf(
			"the requests were all sent within %v and took %v each, "+
				"so the trial is too short to show whether a queue builds up",
			rounded(span),
			rounded(latency),
		)
		return Judgement{Outcome: Unproven, Reason: reason}
	}
	return Judgement{Outcome: Sustained}
}

// describeDoubt says why so many requests do not show the share, although enough of them met the limits.
func (r requirement) describeDoubt(requests int64) string {
	counts := fmt.Sprintf("%d of %d requests met %s", r.met, requests, r.name)
	share := percent(shown(r.share))
	if requests < r.fewestRequests() {
		return fmt.Sprintf("%s, but it takes at least %d requests to show that %s do", counts, r.fewestRequests(), share)
	}
	return fmt.Sprintf("%s, which is too near %s to decide with so few requests", counts, share)
}

// fewestRequests returns how many requests it takes to show the share, if all of them meet the limits.
func (r requirement) fewestRequests() int64 {
	return int64(math.Ceil(math.Log(1-confidence) / math.Log(shown(r.share))))
}

// shown returns the share that a sample must support.
func shown(share float64) float64 {
	if share >= 1 {
		return shownOfAll
	}
	return share
}

// supports reports whether so many of the requests would rarely meet limits that only the share does in truth. This is
// the exact one-sided binomial test.
func supports(met, requests int64, share float64) bool {
	chance := distuv.Binomial{N: float64(requests), P: share}.Survival(float64(met - 1))
	return chance <= 1-confidence
}

// FewestRequests returns how many requests it takes to show an objective, if all of them meet it.
func FewestRequests(objective traces.Objective) int64 {
	var fewest int64
	for _, r := range requirementsOf(objective) {
		fewest = max(fewest, r.fewestRequests())
	}
	return fewest
}

// Describe returns an objective in words, such as "ttft=500ms for 90% of the requests". It is empty without limits.
func Describe(objective traces.Objective) string {
	var parts []string
	for _, r := range requirementsOf(objective) {
		var limits []string
		for _, latency := range []traces.Latency{traces.LatencyTTFT, traces.LatencyTPOT, traces.LatencyEndToEnd} {
			limit := *r.slo.Limit(latency)
			if limit > 0 {
				limits = append(limits, fmt.Sprintf("%s=%v", latency, limit))
			}
		}
		parts = append(parts, fmt.Sprintf("%s for %s of the requests", strings.Join(limits, ","), percent(r.share)))
	}
	return strings.Join(parts, ", and ")
}

func percent(share float64) string {
	return strconv.FormatFloat(100*share, 'g', 6, 64) + "%"
}

// rounded keeps the milliseconds of a time, or its microseconds if it is under ten of those.
func rounded(d time.Duration) time.Duration {
	if d < 10*time.Millisecond {
		return d.Round(time.Microsecond)
	}
	return d.Round(time.Millisecond)
}
