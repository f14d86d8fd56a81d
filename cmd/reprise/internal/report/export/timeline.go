package export

import (
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
)

// timelineBuffer is the bytes that a timeline's writer gathers. A timeline can have millions of slices.
const timelineBuffer = 1 << 20

// GPUTracks lists the tracks of each GPU from top to bottom.
var GPUTracks = []string{"steps", "kernels", "communication", "copies", "idle"}

// timeline lays a diagnosis out in groups of tracks: a group for each GPU, and then one for the requests.
type timeline struct {
	diagnosis *analyze.Diagnosis
	// requests has two slices for each request: its wait for the first token, and the rest.
	requests []placedSlice
	// requestTracks counts the tracks that the requests need.
	requestTracks int
	// origin is the time that the file calls zero. It is below zero if anything begins that early, because the
	// formats have no negative times.
	origin time.Duration
}

// placedSlice is a slice with the index of its group, and that of its track in the group.
type placedSlice struct {
	analyze.Slice
	group, track int
}

// newTimeline gives each request the first track that is free when it is sent.
func newTimeline(d *analyze.Diagnosis) *timeline {
	t := &timeline{diagnosis: d, origin: min(0, d.From)}
	var busyUntil []time.Duration
	for _, r := range d.Requests {
		track := slices.IndexFunc(busyUntil, func(until time.Duration) bool { return until <= r.At })
		if track < 0 {
			track = len(busyUntil)
			busyUntil = append(busyUntil, 0)
		}
		firstToken := r.At + r.TTFT.Total
		lastToken := firstToken + r.Decode.Total
		busyUntil[track] = lastToken
		t.origin = min(t.origin, r.At)

		waiting := analyze.Slice{Name: "ttft", Detail: r.ID, Start: r.At, End: firstToken}
		decoding := analyze.Slice{Name: "decode", Detail: r.ID, Start: firstToken, End: lastToken}
		t.requests = append(t.requests,
			placedSlice{Slice: waiting, group: t.requestGroup(), track: track},
			placedSlice{Slice: decoding, group: t.requestGroup(), track: track})
	}
	t.requestTracks = len(busyUntil)
	return t
}

func (t *timeline) requestGroup() int {
	return len(t.diagnosis.GPUs)
}

// groupName returns the name of a GPU's group.
func (t *timeline) groupName(gpu analyze.GPU) string {
	name := human.GPU(gpu.ID, gpu.Name)
	if t.diagnosis.Simulated {
		return name + " [simulated]"
	}
	return name
}

// eachSlice calls visit with the slices of the GPUs, and then with those of the requests.
func (t *timeline) eachSlice(visit func(placedSlice)) {
	for s := range t.diagnosis.Slices() {
		group := slices.IndexFunc(t.diagnosis.GPUs, func(gpu analyze.GPU) bool { return gpu.ID == s.GPU })
		visit(placedSlice{Slice: s, group: group, track: slices.Index(GPUTracks, s.Track)})
	}
	for _, s := range t.requests {
		visit(s)
	}
}
