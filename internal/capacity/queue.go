package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

const (
	// settlingLatencies is how many times a request's latency a trial must last. An engine starts empty, and takes one
	// latency to fill even at a load that it sustains.
	settlingLatencies = 3
	// minQuarter is the fewest requests in a quarter of a round that show a trend.
	minQuarter = 3
	// minSlope is the least growth of the wait, as a share of the time that passes. It equals the overload.
	minSlope = 0.01
)

// passage is one successful request's way through the engine, in nanoseconds.
type passage struct {
	sent, end int64
	// wait is its TTFT, or its whole latency if it was not streamed.
	wait int64
	// tpot is 0 if it is not known.
	tpot int64
}

func passageOf(row *traces.Row) passage {
	return passage{
		sent: row.Time.Sent,
		end:  row.Time.Sent + int64(row.Time.End.Value),
		wait: int64(cmp.Or(row.TTFT(), row.EndToEnd()).Value),
		tpot: int64(row.TPOT().Value),
	}
}

// Length returns the time over which the requests of the shortest round were sent, and their median latency. Both are
// zero for a closed loop, and for requests without times.
func (t *Trial) Length() (span, latency time.Duration) {
	for i, round := range t.sortedRounds() {
		own := time.Duration(round[len(round)-1].sent - round[0].sent)
		if i == 0 || own < span {
			span = own
			latency = time.Duration(medianOf(round, func(p passage) int64 { return p.end - p.sent }))
		}
	}
	return span, latency
}

// sortedRounds returns the rounds in order, each in the order of sending.
func (t *Trial) sortedRounds() [][]passage {
	var rounds [][]passage
	for _, number := range slices.Sorted(maps.Keys(t.rounds)) {
		round := t.rounds[number]
		slices.SortFunc(round, func(a, b passage) int { return cmp.Compare(a.sent, b.sent) })
		rounds = append(rounds, round)
	}
	return rounds
}

// describeGrowth says how the queue grew, if it did so in at least half of the rounds. Otherwise it returns "".
func (t *Trial) describeGrowth() string {
	var growths []string
	for _, round := range t.sortedRounds() {
		if growth := describeGrowth(round); growth != "" {
			growths = append(growths, growth)
		}
	}
	if len(growths) == 0 || 2*len(growths) < len(t.rounds) {
		return ""
	}
	return growths[0]
}

// quarter describes a quarter of a round's requests, by medians.
type quarter struct {
	sent, wait, tpot float64
	// inFlight is the mean number of requests that each found in flight.
	inFlight float64
}

// describeGrowth says how the queue of one round grew, or returns "" if it did not. More requests in flight alone may
// only be more traffic, and longer times alone only longer prompts, so it takes both.
func describeGrowth(round []passage) string {
	if len(round) < 4*minQuarter {
		return ""
	}
	q := quartersOf(round)
	if q[3].inFlight < q[0].inFlight+1 || q[3].inFlight <= q[1].inFlight {
		return ""
	}
	waitsLonger := q[2].wait > q[0].wait && q[3].wait > q[2].wait && q[3].wait > 1.2*q[1].wait &&
		q[3].wait > 1.5*q[0].wait
	if waitsLonger && q[3].wait-q[0].wait > minSlope*(q[3].sent-q[0].sent) {
		return fmt.Sprintf("the wait for a reply rose from %v in the first quarter of the requests to %v in the last",
			rounded(time.Duration(q[0].wait)), rounded(time.Duration(q[3].wait)))
	}
	// An engine that admits everything queues in its batch. The last quarter finishes as that drains, so it may be
	// faster.
	decodesSlower := q[0].tpot > 0 && q[1].tpot > 1.1*q[0].tpot && q[2].tpot > 1.1*q[1].tpot
	fillsSteadily := q[2].inFlight > 1.1*q[1].inFlight && q[3].inFlight > 1.1*q[2].inFlight
	if decodesSlower && fillsSteadily {
		return fmt.Sprintf(
			"the requests in flight rose from %.0f to %.0f, and TPOT rose with them",
			q[0].inFlight,
			q[3].inFlight,
		)
	}
	return ""
}

// quartersOf takes a round in the order of sending.
func quartersOf(round []passage) [4]quarter {
	ends := make([]int64, len(round))
	for i, p := range round {
		ends[i] = p.end
	}
	slices.Sort(ends)

	var quarters [4]quarter
	for n := range quarters {
		from := n * len(round) / 4
		to := (n + 1) * len(round) / 4
		inFlight := 0
		for i := from; i < to; i++ {
			ended := sort.Search(len(ends), func(j int) bool { return ends[j] > round[i].sent })
			inFlight += i - ended
		}
		part := round[from:to]
		quarters[n] = quarter{
			sent:     float64(part[len(part)/2].sent - round[0].sent),
			wait:     float64(medianOf(part, func(p passage) int64 { return p.wait })),
			tpot:     float64(medianOf(part, func(p passage) int64 { return p.tpot })),
			inFlight: float64(inFlight) / float64(len(part)),
		}
	}
	return quarters
}

func medianOf(passages []passage, value func(passage) int64) int64 {
	values := make([]int64, len(passages))
	for i, p := range passages {
		values[i] = value(p)
	}
	return percentile.Of(values, 50)
}
