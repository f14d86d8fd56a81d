package replay

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"syscall"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

const (
	// hopelessRefusals is the number of requests after which a trial ends, if the engine has refused them all.
	hopelessRefusals = 20
	// maxChanges bounds the kinds of change that a run states.
	maxChanges = 40
)

// tally counts a trial's requests, and the ways in which they fell short of the recorded work. Its count methods may be
// called concurrently. Its fields may be read while no request is in flight.
type tally struct {
	slo traces.SLO
	// onProgress is called after each count, one call at a time.
	onProgress func(Progress)

	mu       sync.Mutex
	progress Progress
	// firstError is the first failure, in the engine's own words.
	firstError string
	// simulated is set if a simulated engine answered, and simulatedSource if one answered in the source.
	simulated, simulatedSource bool
	changes                    changeCounts

	// refused counts the requests that got a 4xx status other than 429.
	refused int64
	// late counts the requests that left more than [trials.TooLate] after their time.
	late int64
	// retried counts the requests that were sent twice.
	retried int64
	// starved counts the requests that failed for want of file descriptors or ports.
	starved int64
	// followers counts the turns that waited for another in the source, and overtakers those that here did not.
	followers, overtakers int64
	// judged counts the requests that are held to the SLO, and withinSLO those that met it.
	judged, withinSLO int64
	// inputs is for the lengths of made-up prompts, and outputs for those of replies.
	inputs, outputs lengthGap
	// prompts has the sizes and the counts that show whether the engine cut any.
	prompts truncation.Survey
}

func (t *tally) countSent() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress.Sent++
	t.onProgress(t.progress)
}

func (t *tally) countSkipped() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress.Skipped++
	t.onProgress(t.progress)
}

// countFinished counts a request that has ended, for the given cause if it failed. It reports whether this was the
// last of the first hopelessRefusals requests, and the engine refused them all.
func (t *tally) countFinished(
	request *outgoing, departure schedule.Departure, engineError string, cause error,
) (refusedAll bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	row := &request.row
	t.progress.count(row)
	t.simulated = t.simulated || row.Simulated
	t.simulatedSource = t.simulatedSource || request.simulatedSource
	t.changes.add(request.composed.Changes)
	t.countDeparture(request, departure)
	if !departure.Warmup {
		t.judge(row)
	}
	if errors.Is(cause, syscall.EMFILE) || errors.Is(cause, syscall.EADDRNOTAVAIL) {
		t.starved++
	}
	switch row.Reply.Outcome {
	case traces.Cancelled:
	case traces.Failed:
		t.countFailed(row, engineError)
	default:
		t.countLengths(request)
		t.prompts.Add(row)
	}
	t.onProgress(t.progress)
	return t.progress.Finished == hopelessRefusals && t.refused == hopelessRefusals
}

func (t *tally) countDeparture(request *outgoing, departure schedule.Departure) {
	if request.row.Lateness().Value > trials.TooLate {
		t.late++
	}
	if request.row.Reply.Retries > 0 {
		t.retried++
	}
	if request.followsTurn {
		t.followers++
	}
	if departure.Overtakes {
		t.overtakers++
	}
}

func (t *tally) judge(row *traces.Row) {
	if row.Reply.Outcome == traces.Cancelled {
		return
	}
	t.judged++
	if t.slo.Met(row) {
		t.withinSLO++
	}
}

func (t *tally) countFailed(row *traces.Row, engineError string) {
	status := row.Reply.Status
	isRateLimited := trials.IsRateLimited(&row.Reply)
	if isRateLimited {
		t.progress.RateLimited++
	}
	// A rate limit is reported by itself, so the first other failure takes its place.
	if t.progress.Failed == 1 || !isRateLimited && t.progress.Failed-t.progress.RateLimited == 1 {
		t.firstError = engineError
	}
	isClientError := status >= http.StatusBadRequest && status < http.StatusInternalServerError
	if isClientError && !isRateLimited {
		t.refused++
	}
}

// countLengths compares the engine's own counts with the lengths that were meant. A made-up prompt may be off by 2% or
// 2 tokens, and a reply not at all.
func (t *tally) countLengths(request *outgoing) {
	usage := &request.row.Reply.Usage
	wantInput := request.composed.WantInput
	if wantInput != 0 && usage.Input.Valid && !usage.InputEstimated {
		t.inputs.add(wantInput, usage.Input.Value, max(2, wantInput/50))
	}
	wantOutput := request.composed.WantOutput
	if wantOutput != 0 && usage.Output.Valid && !usage.OutputEstimated {
		t.outputs.add(wantOutput, usage.Output.Value, 0)
	}
}

// lengthGap sums up how far the engine's token counts were from those that were meant.
type lengthGap struct {
	// compared counts the requests, and missed those that were beyond the tolerance.
	compared, missed int64
	// wanted and got are the tokens of all compared requests.
	wanted, got int64
}

func (g *lengthGap) add(wanted, got, tolerance int64) {
	g.compared++
	g.wanted += wanted
	g.got += got
	if got < wanted-tolerance || got > wanted+tolerance {
		g.missed++
	}
}

// changeCounts counts the requests that had each kind of change. The zero value is empty.
type changeCounts struct {
	// order lists the kinds in the order in which they were first seen.
	order  []string
	counts map[string]int64
}

// add counts the changes of one request.
func (c *changeCounts) add(changes []string) {
	for _, change := range changes {
		if c.counts == nil {
			c.counts = map[string]int64{}
		}
		if c.counts[change] == 0 && len(c.order) >= maxChanges {
			change = "had changes of further kinds"
		}
		if c.counts[change] == 0 {
			c.order = append(c.order, change)
		}
		c.counts[change]++
	}
}

// sentences says, for each kind of change, how many of the requests had it.
func (c *changeCounts) sentences(requests int64) []string {
	var sentences []string
	for _, change := range c.order {
		changed := min(requests, c.counts[change])
		sentences = append(sentences, fmt.Sprintf("%d of %d requests %s", changed, requests, change))
	}
	return sentences
}
