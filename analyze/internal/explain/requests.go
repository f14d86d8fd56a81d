package explain

import (
	"time"

	"github.com/reprise/reprise/analyze/internal/explain/join"
	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/serving"
)

// Breakdown divides a time that a request waited. A request bears the whole of each step.
type Breakdown struct {
	Total time.Duration
	// Parts sums to Total. It is indexed by [join.Part].
	Parts [join.Parts]time.Duration
	// Owners sums to Total too. It is by the cause that owned the GPU's time.
	Owners map[string]time.Duration
}

// Explanation is what one request waited for.
type Explanation struct {
	Request *serving.Request
	// Sent is on the profile's clock.
	Sent time.Duration
	// TTFT runs up to the first token, and Decode from there to the last.
	TTFT, Decode Breakdown
	// Membership says how well the request's steps are known: exact, inferred or unknown.
	Membership string
	// Replica is the index of the replica that served it. It is nil for a single one, and if that is in doubt.
	Replica *int
	// GPUShare is the request's part of its steps' time, by tokens, or nil if they are not known.
	GPUShare *time.Duration
}

// Explain divides the latency of each successful request that lies wholly in the profile. It sets
// each such request's Prefill and Queued.
func (j *Joined) Explain(record *gpu.Record) []Explanation {
	j.record = record
	owners := ownersOfSteps(record, j.schedule.Spans(), byCategory)
	var explanations []Explanation
	for _, r := range j.placed {
		if !r.Succeeded || !j.covered.Covers(timeline.Interval{Start: r.place.Sent, End: r.place.LastToken}) {
			continue
		}
		e := Explanation{
			Request:    r.Request,
			Sent:       time.Duration(r.place.Sent),
			TTFT:       owners.breakDown(&r.place, j.schedule.CutTTFT),
			Decode:     owners.breakDown(&r.place, j.schedule.CutDecode),
			Membership: j.schedule.Membership(&r.place),
		}
		if j.replicas > 1 && !r.place.ReplicaInDoubt {
			e.Replica = new(r.place.Replica)
		}
		if share, known := j.schedule.Share(&r.place); known {
			e.GPUShare = new(time.Duration(share))
		}
		r.Prefill = int64(e.TTFT.Parts[join.OwnPrefill])
		r.Queued = int64(e.TTFT.Total-e.TTFT.Owners[steps.Outside.String()]) - r.Prefill
		explanations = append(explanations, e)
		j.explained = append(j.explained, r)
	}
	return explanations
}

// Explained returns the requests that [Joined.Explain] explained.
func (j *Joined) Explained() []*serving.Request {
	var requests []*serving.Request
	for _, r := range j.explained {
		requests = append(requests, r.Request)
	}
	return requests
}

// breakDown divides the time that cut visits. A part of a step is divided as the whole step is.
func (o *stepOwners) breakDown(r *join.Request, cut func(*join.Request, join.Visit)) Breakdown {
	b := Breakdown{Owners: map[string]time.Duration{}}
	byOwner := make([]int64, len(o.owners.List))
	cut(r, func(part join.Part, step int, ns int64) {
		b.Total += time.Duration(ns)
		b.Parts[part] += time.Duration(ns)
		if step != timeline.None {
			Apportion(ns, o.byStep[step], func(owner int, ns int64) { byOwner[owner] += ns })
		}
	})
	outside := b.Total
	for owner, ns := range byOwner {
		if ns > 0 {
			b.Owners[o.owners.List[owner].Cause] += time.Duration(ns)
			outside -= time.Duration(ns)
		}
	}
	if outside > 0 {
		b.Owners[steps.Outside.String()] = outside
	}
	return b
}

// ByRun divides the latency of a streamed request by the estimates of its run alone, which must have been made. The
// breakdowns have no owners, and the time counts from the first request.
func ByRun(run *serving.Run, r *serving.Request) Explanation {
	e := Explanation{Request: r, Sent: time.Duration(r.Sent - run.Requests[0].Sent), Membership: "unknown"}
	e.TTFT.Total = time.Duration(r.TTFT())
	e.TTFT.Parts[join.BeforeFirstStep] = time.Duration(r.TTFT() - r.Prefill - r.UnexplainedWait)
	e.TTFT.Parts[join.Unexplained] = time.Duration(r.UnexplainedWait)
	e.TTFT.Parts[join.OwnPrefill] = time.Duration(r.Prefill)
	e.Decode.Total = time.Duration(r.DecodeTime())
	e.Decode.Parts[join.BehindPrefill] = time.Duration(r.Stalls.Total)
	e.Decode.Parts[join.DecodeSteps] = time.Duration(r.DecodeTime() - r.Stalls.Total - r.UnexplainedPauses)
	e.Decode.Parts[join.Unexplained] = time.Duration(r.UnexplainedPauses)
	return e
}
