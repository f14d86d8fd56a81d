package join

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// Schedules holds a [Schedule] for each replica of an engine. Its methods are those of a Schedule, but they number
// the steps of all the replicas together, one replica after another.
type Schedules struct {
	replicas []*Schedule
	// firsts holds the number of each replica's first step.
	firsts []int
}

// Place works out which replica served each request, and places the request among that replica's steps. The requests
// must have the clock's skew taken off. It fails unless first tokens come from steps that prefill, since any two runs
// of one engine can decode in the same rhythm.
func Place(replicas []steps.Replica, requests []*Request, clock Clock) (*Schedules, error) {
	all := &Schedules{}
	first := 0
	for _, replica := range replicas {
		s := newSchedule(replica.Final)
		s.pipelined = replica.Pipelined
		all.replicas = append(all.replicas, s)
		all.firsts = append(all.firsts, first)
		first += len(replica.Final)
	}
	if len(replicas) > 1 {
		assignReplicas(all.replicas, requests, clock)
	}
	served := make([][]*Request, len(replicas))
	for _, r := range requests {
		served[r.Replica] = append(served[r.Replica], r)
	}
	var tokens firstTokens
	for i, s := range all.replicas {
		tokens.count(s, served[i], clock)
	}
	if err := tokens.check(clock); err != nil {
		return nil, err
	}
	for i, s := range all.replicas {
		s.place(served[i], clock)
	}
	return all, nil
}

// Spans returns the time that belongs to each step. Those of one replica are in order, and do not overlap.
func (all *Schedules) Spans() (spans []timeline.Interval) {
	for _, s := range all.replicas {
		spans = append(spans, s.Spans()...)
	}
	return spans
}

// locate returns the schedule that has a step, and the step's index there.
func (all *Schedules) locate(step int) (*Schedule, int) {
	replica := sort.SearchInts(all.firsts, step+1) - 1
	return all.replicas[replica], step - all.firsts[replica]
}

// Span is as [Schedule.Span].
func (all *Schedules) Span(step int) timeline.Interval {
	s, index := all.locate(step)
	return s.Span(index)
}

// Batch is as [Schedule.Batch].
func (all *Schedules) Batch(step int) int64 {
	s, index := all.locate(step)
	return s.Batch(index)
}

// Prefilled is as [Schedule.Prefilled].
func (all *Schedules) Prefilled(r *Request, step int) (left, own, total int64) {
	s, index := all.locate(step)
	return s.Prefilled(r, index)
}

// Membership is as [Schedule.Membership].
func (all *Schedules) Membership(r *Request) string { return all.replicas[r.Replica].Membership(r) }

// Share is as [Schedule.Share].
func (all *Schedules) Share(r *Request) (ns int64, known bool) {
	return all.replicas[r.Replica].Share(r)
}

// CutTTFT is as [Schedule.CutTTFT].
func (all *Schedules) CutTTFT(r *Request, visit Visit) {
	all.replicas[r.Replica].CutTTFT(r, all.renumbered(r, visit))
}

// CutDecode is as [Schedule.CutDecode].
func (all *Schedules) CutDecode(r *Request, visit Visit) {
	all.replicas[r.Replica].CutDecode(r, all.renumbered(r, visit))
}

// renumbered returns a visit that takes the indices of the steps in a request's own replica.
func (all *Schedules) renumbered(r *Request, visit Visit) Visit {
	return func(part Part, step int, ns int64) {
		if step != timeline.None {
			step += all.firsts[r.Replica]
		}
		visit(part, step, ns)
	}
}

// firstTokens counts the first tokens that arrived during a profile, and those of them that came from a step
// that prefills.
type firstTokens struct{ witnesses, fitting int }

// count adds the first tokens of the requests that one replica served. If the clocks agree, a token may be one
// step late.
func (f *firstTokens) count(s *Schedule, requests []*Request, clock Clock) {
	for _, r := range requests {
		if r.FirstToken <= s.steps[0].End || r.FirstToken >= s.steps[len(s.steps)-1].End {
			continue
		}
		f.witnesses++
		i := s.stepGiving(r.FirstToken, clock)
		oneStepLate := clock.Skew == 0 && s.steps[max(0, i-1)].Phase != steps.Decode
		if s.steps[i].Phase != steps.Decode || oneStepLate {
			f.fitting++
		}
	}
}

// check returns an error unless four in five of the first tokens fit.
func (f *firstTokens) check(clock Clock) error {
	// minWitnesses is how many first tokens must bear out a skew, or a slow delivery.
	const minWitnesses = 3
	needsWitnesses := clock.Skew != 0 || clock.Slack != 0
	if 5*f.fitting < 4*f.witnesses || needsWitnesses && f.fitting < minWitnesses {
		return fmt.Errorf("even at the best offset between the clocks, "+
			"only %d of the run's %d first tokens come from a step that prefills; is it the right run?",
			f.fitting, f.witnesses)
	}
	return nil
}

// AlignReplicas is [Align] for the steps of any number of replicas. It takes the arrivals of each request's chunks.
//
// Together, the steps of replicas that run apart are too dense to show a rhythm. A request follows the rhythm of only
// one, so a few long requests each propose a skew, and the one under which the requests best follow some replica wins.
func AlignReplicas(replicas []steps.Replica, arrivals [][]int64) (Clock, error) {
	var ends []moments
	for _, replica := range replicas {
		var own moments
		for _, step := range replica.Final {
			own = append(own, step.End)
		}
		if len(own) > 1 {
			ends = append(ends, own)
		}
	}
	switch len(ends) {
	case 0:
		return Clock{}, errors.New("the profile has only one step")
	case 1:
		return Align(ends[0], slices.Concat(arrivals...))
	}

	best := choiceOfReplicas(ends, arrivals, 0)
	for _, offset := range proposeOffsets(ends, arrivals) {
		// The clocks are taken to agree unless another offset is decidedly better.
		if choice := choiceOfReplicas(ends, arrivals, offset); choice.fit > best.fit+decisive/2 {
			best = choice
		}
	}
	// The replica that gave the most tokens shows the clock best.
	busiest := 0
	for i := range ends {
		if len(best.chunks[i]) > len(best.chunks[busiest]) {
			busiest = i
		}
	}
	return Align(ends[busiest], best.chunks[busiest])
}

// proposeOffsets returns the offsets that fit best between single requests and single replicas, the smallest first.
func proposeOffsets(ends []moments, arrivals [][]int64) []int64 {
	const proposers, offsetsEach = 4, 8
	longest := slices.Clone(arrivals)
	slices.SortStableFunc(longest, func(a, b []int64) int { return cmp.Compare(len(b), len(a)) })
	offsets := []int64{maxDelivery / 6, maxDelivery / 3, 2 * maxDelivery / 3}
	for _, own := range ends {
		groups := [][]int64{slices.Concat(arrivals...)}
		groups = append(groups, longest[:min(proposers, len(longest))]...)
		for _, chunks := range groups {
			found := newRhythm(own, chunks, 1).candidates()
			for _, c := range found[:min(offsetsEach, len(found))] {
				offsets = append(offsets, c.offset)
			}
		}
	}
	slices.SortFunc(offsets, func(a, b int64) int { return cmp.Compare(abs(a), abs(b)) })
	return offsets
}

// choice gives each request to the replica whose rhythm it follows best, at some offset.
type choice struct {
	// chunks holds the arrivals of each replica's requests.
	chunks [][]int64
	// fit is the log-likelihood of the choice against chance.
	fit float64
}

func choiceOfReplicas(ends []moments, arrivals [][]int64, offset int64) choice {
	const sample = 32
	c := choice{chunks: make([][]int64, len(ends))}
	fits := make([]float64, len(ends))
	for _, chunks := range arrivals {
		for i, own := range ends {
			fits[i] = rhythm{ends: own, bursts: chunks, scale: 1}.fit(offset, sample)
		}
		best := slices.Index(fits, slices.Max(fits))
		c.fit += fits[best]
		c.chunks[best] = append(c.chunks[best], chunks...)
	}
	return c
}
