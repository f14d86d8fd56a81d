// Package explain says what a run's requests waited for by the steps of a GPU profile, and prepares two
// engines to be set against each other.
//
// [Join] places the requests in the steps, and [Joined.Explain] divides their latencies among the ledger's
// owners. [PairJoined], [PairSteps] and [PairRuns] make the two sides that package diff compares.
package explain

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/explain/join"
	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/traces"
)

// Joined is a run on the clock of a profile.
type Joined struct {
	Clock join.Clock
	// Overlapping counts the requests that were in flight during the profile.
	Overlapping int

	schedule *join.Schedules
	// replicas counts those of the engine.
	replicas int
	// placed holds the requests that may have had a token from one of the steps.
	placed []*placedRequest
	// explained holds those of them that [Joined.Explain] explained.
	explained []*placedRequest
	// record is that of the profile, from the call of [Joined.Explain] on.
	record *gpu.Record
	// covered is the time within which a request must lie in order to be explained.
	covered timeline.Interval
}

// placedRequest is a request with its place among the steps of a profile.
type placedRequest struct {
	*serving.Request
	place join.Request
}

// ReadRunNear reads the rows of a trace that keep accepts, and that may lie in a window of a profile. The caller
// must close the run.
func ReadRunNear(
	trace *traces.Trace, keep func(*traces.Row) bool, epoch int64, window timeline.Interval,
) (*serving.Run, error) {
	return serving.Read(trace, func(row *traces.Row) bool {
		sent := row.Time.Sent - epoch
		end := sent + int64(row.Time.End.Value)
		isNear := sent <= window.End+join.MaxSkew && end >= window.Start-join.MaxSkew
		return row.Time.Clock == traces.UTCClock && isNear && keep(row)
	})
}

// Join places a run's requests in the steps of a profile. It must come before the profile is summed, since it
// tells the ledger when there was no load. recordedTogether is set if the profile was recorded around the run.
func Join(p *gpu.Profile, run *serving.Run, recordedTogether bool) (*Joined, error) {
	final := p.FinalSteps()
	if len(final) == 0 {
		return nil, errors.New("the profile has no steps of an engine")
	}
	if p.Epoch == 0 {
		return nil, errors.New("the profile does not record its start time")
	}
	arrivals, err := chunkArrivals(run, p.Epoch, p.Window)
	if err != nil {
		return nil, err
	}
	j := &Joined{replicas: len(p.Layout.Replicas)}
	j.Clock, err = join.AlignReplicas(p.Layout.Replicas, arrivals)
	if err != nil {
		return nil, err
	}

	ends := timeline.Interval{Start: timeline.MaxTime, End: -timeline.MaxTime}
	for _, step := range final {
		ends = ends.Hull(timeline.Interval{Start: step.End, End: step.End})
	}
	var flights []flight
	var places []*join.Request
	for _, r := range run.Requests {
		sent := r.Sent - p.Epoch - j.Clock.Skew
		f := flight{Interval: timeline.Interval{Start: sent, End: sent + r.End - r.Sent}}
		if f.Start <= p.Window.End && f.End >= p.Window.Start {
			j.Overlapping++
		}
		if r.HasChunks() {
			placed := newPlaced(r, sent)
			if placed.place.LastToken >= ends.Start && sent <= ends.End {
				f.place = &placed.place
				j.placed = append(j.placed, placed)
				places = append(places, f.place)
			}
		}
		flights = append(flights, f)
	}
	j.schedule, err = join.Place(p.Layout.Replicas, places, j.Clock)
	if err != nil {
		return nil, err
	}
	if recordedTogether {
		narrowToRound(p, flights, ends)
	}
	j.covered = p.Counted
	if !recordedTogether || len(j.placed) < len(run.Requests) {
		j.covered = j.timeOfSteps().Clip(p.Counted)
	}
	markTimesWithoutLoad(p, flights)
	return j, nil
}

// flight is the time in which a request was in flight.
type flight struct {
	timeline.Interval
	// place is nil unless the request was placed among the steps.
	place *join.Request
}

// narrowToRound leaves out of a profile's window what the engine served before and after a round, as it does if one
// recording spans several loads. stepEnds runs from the end of the first step to that of the last.
func narrowToRound(p *gpu.Profile, flights []flight, stepEnds timeline.Interval) {
	// slack allows for the steps that an engine runs after a request's last token.
	const slack = int64(100 * time.Millisecond)
	round := flights[0].Interval
	for _, f := range flights {
		round = round.Hull(f.Interval)
	}
	hasOtherWork := stepEnds.Start < round.Start-slack || stepEnds.End > round.End+slack
	if hasOtherWork && p.Reported.Clip(round).Length() > 0 {
		p.Counted = p.Counted.Clip(round)
		p.Reported = p.Reported.Clip(round)
		p.Notes = append(p.Notes, "the profile has steps from before or after this round; those steps are left out")
	}
}

// markTimesWithoutLoad tells the ledger when the engine, and each of several replicas, had no request.
func markTimesWithoutLoad(p *gpu.Profile, flights []flight) {
	var all []timeline.Interval
	for _, f := range flights {
		all = append(all, f.Interval)
	}
	p.NoRequest = timesWithoutLoad(all, p.Window)
	if len(p.Layout.Replicas) < 2 {
		return
	}
	p.NoRequestOn = map[int][]timeline.Interval{}
	for g := range p.GPUs {
		replica := p.Layout.ReplicaOn(g)
		// A replica in lockstep works for the requests of the others too.
		if replica == timeline.None || p.Layout.Replicas[replica].Lockstep {
			continue
		}
		var own []timeline.Interval
		for _, f := range flights {
			if f.place == nil || f.place.ReplicaInDoubt || f.place.Replica == replica {
				own = append(own, f.Interval)
			}
		}
		p.NoRequestOn[g] = timesWithoutLoad(own, p.Window)
	}
}

// newPlaced takes a streamed request, and when it was sent on the profile's clock.
func newPlaced(r *serving.Request, sent int64) *placedRequest {
	place := join.Request{Sent: sent, FirstToken: sent + r.TTFT(), LastToken: sent + r.TTFT() + r.DecodeTime()}
	for at := range r.Chunks() {
		place.Arrivals = append(place.Arrivals, sent+int64(at))
	}
	if !r.InputEstimated {
		place.Prompt = r.Input
		place.Uncached = max(0, r.Input-r.Cached.Value)
	}
	return &placedRequest{r, place}
}

// timeOfSteps returns the time from the first step to the last, with room for a request to wait a little before
// the first, and for its delivery after the last.
func (j *Joined) timeOfSteps() timeline.Interval {
	const slack = int64(20 * time.Millisecond)
	spans := j.schedule.Spans()
	all := spans[0]
	for _, span := range spans {
		all = all.Hull(span)
	}
	return timeline.Interval{Start: all.Start - slack, End: all.End + slack}
}

// timesWithoutLoad returns the gaps between the flights of requests, up to the ends of a window.
func timesWithoutLoad(flights []timeline.Interval, window timeline.Interval) []timeline.Interval {
	justBefore := timeline.Interval{Start: window.Start - 1, End: window.Start}
	justAfter := timeline.Interval{Start: window.End, End: window.End + 1}
	loaded := timeline.Union(append(flights, justBefore, justAfter))
	var gaps []timeline.Interval
	for i := 1; i < len(loaded); i++ {
		gaps = append(gaps, timeline.Interval{Start: loaded[i-1].End, End: loaded[i].Start})
	}
	return gaps
}

// chunkArrivals returns when the chunks of each streamed request arrived, from a profile's epoch, or why the run is
// not that profile's.
func chunkArrivals(run *serving.Run, epoch int64, window timeline.Interval) ([][]int64, error) {
	if run.Span.End < run.Span.Start {
		return nil, errors.New("the run has no requests with absolute timestamps; give a run or a capture")
	}
	if len(run.Requests) == 0 {
		date := func(at int64) string { return time.Unix(0, at).UTC().Format(time.DateTime) }
		return nil, fmt.Errorf("it lasted from %s to %s UTC, but the profile lasted from %s to %s",
			date(run.Span.Start), date(run.Span.End), date(epoch+window.Start), date(epoch+window.End))
	}
	var arrivals [][]int64
	for _, r := range run.Requests {
		if r.HasChunks() {
			arrivals = append(arrivals, newPlaced(r, r.Sent-epoch).place.Arrivals)
		}
	}
	if len(arrivals) == 0 {
		return nil, errors.New(
			"the run has no streamed reply at the time of the profile, so nothing shows when tokens arrived")
	}
	return arrivals, nil
}

// AlignBySends relates a run's clock to that of a profile without GPU activity, which still shows when the
// engine sent each token. It returns nil if the profile does not show how they relate.
func AlignBySends(t *timeline.Timeline, trace *traces.Trace, keep func(*traces.Row) bool) (*join.Clock, error) {
	if t.Epoch == 0 {
		return nil, nil
	}
	var window timeline.Interval
	for _, call := range t.Calls {
		window.End = max(window.End, call.End)
	}
	if len(t.Sends) > 0 {
		window.End = t.Sends[len(t.Sends)-1]
	}
	run, err := ReadRunNear(trace, keep, t.Epoch, window)
	if err != nil {
		return nil, err
	}
	chunks, err := chunkArrivals(run, t.Epoch, window)
	err = errors.Join(err, run.Close())
	if err != nil {
		return nil, err
	}
	clock, found := join.AlignSends(t.Sends, slices.Concat(chunks...))
	if !found {
		return nil, nil
	}
	return &clock, nil
}
