package analyze

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/analyze/internal/join"
	"github.com/reprise/reprise/analyze/internal/ledger"
	"github.com/reprise/reprise/analyze/internal/steps"
	"github.com/reprise/reprise/analyze/internal/timeline"
)

// stepOwners is the ledger of each step of a schedule, by the index of an owner's name.
type stepOwners struct {
	names  timeline.Names
	spans  []timeline.Interval
	byStep [][]int64
}

func (p *profile) ownersOfSteps(j *joinedRun) *stepOwners {
	o := &stepOwners{spans: j.schedule.Spans()}
	o.byStep = make([][]int64, len(o.spans))
	p.Walk(j.gpu, func(s *ledger.Segment) {
		owner := int(o.names.Index(p.ownerOf(j.gpu, s)))
		for i := sort.Search(len(o.spans), func(i int) bool { return o.spans[i].End > s.Start }); i < len(o.spans) && o.spans[i].Start < s.End; i++ {
			o.byStep[i] = append(o.byStep[i], make([]int64, max(0, owner+1-len(o.byStep[i])))...)
			o.byStep[i][owner] += s.Clip(o.spans[i]).Length()
		}
	})
	return o
}

func (p *profile) ownerOf(g int, s *ledger.Segment) string {
	if s.Op == timeline.None {
		return s.Bucket.String()
	}
	switch placement := &p.Layout.GPUs[g]; {
	case s.Late && placement.PlaceOfGap(s.Op) >= steps.GraphBreak, s.Bucket == ledger.Copy && placement.Place[s.Op] >= steps.GraphBreak:
		return "graph_splits"
	case s.Site != timeline.None:
		return "sync_points"
	default:
		return p.bucketName(s.Bucket, p.GPUs[g].Ops[s.Op].Name)
	}
}

// breakDown divides a part of a step as the whole step is divided.
func (o *stepOwners) breakDown(r *join.Request, cut func(*join.Request, join.Visit)) Breakdown {
	b := Breakdown{Parts: map[string]time.Duration{}, Owners: map[string]time.Duration{}}
	var parts [join.Parts]int64
	owners, outside := make([]int64, len(o.names.List)), int64(0)
	cut(r, func(part join.Part, step int, ns int64) {
		if parts[part] += ns; step == timeline.None || ns == 0 {
			outside += ns
			return
		}
		var sum, given int64
		for owner, own := range o.byStep[step] {
			sum += own
			until := int64(float64(sum) / float64(o.spans[step].Length()) * float64(ns))
			owners[owner], given = owners[owner]+until-given, until
		}
	})
	for part, ns := range parts {
		if b.Total += time.Duration(ns); ns > 0 {
			b.Parts[join.Part(part).String()] = time.Duration(ns)
		}
	}
	for owner, ns := range owners {
		if ns > 0 {
			b.Owners[o.names.List[owner]] = time.Duration(ns)
		}
	}
	if outside > 0 {
		b.Owners[steps.Outside.String()] = time.Duration(outside)
	}
	return b
}

func (p *profile) describeLatencies(j *joinedRun) *Latencies {
	l := &Latencies{ClockSkew: time.Duration(j.clock.Skew), ClockError: time.Duration(j.clock.Error), List: []RequestLatency{}}
	owners := p.ownersOfSteps(j)
	// A request may wait a little before the first step, and for its delivery after the last.
	const slack = 20_000_000
	covered := timeline.Interval{Start: owners.spans[0].Start - slack, End: owners.spans[len(owners.spans)-1].End + slack}.Clip(p.counted)
	var ttfts, tpots []weighted
	for _, r := range j.requests {
		if !r.succeeded || r.Sent < covered.Start || r.LastToken > covered.End {
			continue
		}
		described := RequestLatency{
			ID: r.id, Simulated: p.Simulated || j.simulated, At: time.Duration(r.Sent), Membership: j.schedule.Membership(&r.Request), OutputTokens: r.outputTokens,
			TTFT: owners.breakDown(&r.Request, j.schedule.CutTTFT), Decode: owners.breakDown(&r.Request, j.schedule.CutDecode),
		}
		if share, known := j.schedule.Share(&r.Request); known {
			described.GPUShare = new(time.Duration(share))
		}
		if l.List, ttfts = append(l.List, described), append(ttfts, weighted{described.TTFT, 1}); r.outputTokens > 1 && described.Decode.Total > 0 {
			tpots = append(tpots, weighted{described.Decode, time.Duration(r.outputTokens - 1)})
		}
	}
	l.Unexplained, l.TTFT, l.TPOT = j.rows-int64(len(l.List)), contrast(ttfts), contrast(tpots)
	return l
}

// weighted is a time that counts for each of so many tokens.
type weighted struct {
	Breakdown
	tokens time.Duration
}

func contrast(all []weighted) *Contrast {
	n := len(all)
	if n == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b weighted) int { return cmp.Compare(a.Total/a.tokens, b.Total/b.tokens) })
	return &Contrast{Typical: meanOf(all[n/4 : n-n/4]), Tail: meanOf(all[n-(n+19)/20:])}
}

func meanOf(some []weighted) Breakdown {
	var total time.Duration
	for _, w := range some {
		total += w.Total / w.tokens
	}
	total /= time.Duration(len(some))
	mean := func(of func(weighted) map[string]time.Duration) map[string]time.Duration {
		sums, rest, largest := map[string]time.Duration{}, total, ""
		for _, w := range some {
			for key, ns := range of(w) {
				sums[key] += ns / w.tokens
			}
		}
		for _, key := range slices.Sorted(maps.Keys(sums)) {
			sums[key] /= time.Duration(len(some))
			if rest -= sums[key]; sums[key] > sums[largest] {
				largest = key
			}
		}
		if largest != "" { // it takes what rounding left
			sums[largest] += rest
		}
		return sums
	}
	return Breakdown{
		Total: total, Parts: mean(func(w weighted) map[string]time.Duration { return w.Parts }), Owners: mean(func(w weighted) map[string]time.Duration { return w.Owners }),
	}
}
