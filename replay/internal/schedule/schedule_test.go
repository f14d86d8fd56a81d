package schedule

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/traces"
)

const s = time.Second

// call is a row of a session named by its first letter, which took the source a second.
func call(id string, at time.Duration, after ...string) traces.Row {
	return traces.Row{
		ID: id, Time: traces.Timing{Clock: traces.RelativeClock, Sent: int64(at), End: traces.Some(s)},
		Order: traces.Order{Session: id[:1], DependsOn: after},
	}
}

func stream(rows []traces.Row) Rows {
	return func(yield func(traces.Row, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// sending is what an engine saw of one request, timed from the first.
type sending struct {
	Departure
	turn              *Turn
	built, sent, done time.Duration
}

type outcome struct {
	sent         map[string]*sending
	peakInFlight int
}

func (o outcome) String() string {
	var parts []string
	for _, id := range slices.Sorted(maps.Keys(o.sent)) {
		part := fmt.Sprint(id, "@", o.sent[id].sent)
		if o.sent[id].Warmup {
			part += "(warm-up)"
		}
		if o.sent[id].Overtakes {
			part += "(overtakes)"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

// play runs on a fake clock, against an engine that takes the same time over every request.
func play(t *testing.T, shape Shape, takes time.Duration, waiter clock.Waiter, rows ...traces.Row) outcome {
	t.Helper()
	shape.Speed = cmp.Or(shape.Speed, 1)
	shape.Load = cmp.Or(shape.Load, 1)
	census, err := TakeCensus(stream(rows))
	if shape.Load > 1 {
		testenv.Check(t, err)
	}
	o := outcome{sent: map[string]*sending{}}
	synctest.Test(t, func(t *testing.T) {
		ctx, abort := context.WithCancelCause(t.Context())
		defer abort(nil)
		var mu sync.Mutex
		var first time.Time
		inFlight := 0
		prepare := func(turn *Turn, _ []string) (Job[string], error) {
			built := time.Now()
			return Job[string]{Send: func(d Departure) string {
				mu.Lock()
				if first.IsZero() {
					first = time.Now()
				}
				inFlight++
				o.peakInFlight = max(o.peakInFlight, inFlight)
				o.sent[turn.ID] = &sending{d, turn, built.Sub(first), time.Since(first), time.Since(first) + takes}
				mu.Unlock()
				time.Sleep(takes)
				mu.Lock()
				defer mu.Unlock()
				inFlight--
				return turn.ID
			}}, nil
		}
		Play(ctx, abort, Turns(stream(rows), shape, census), shape, Player[string]{Prepare: prepare, Waiter: waiter})
		testenv.Check(t, context.Cause(ctx))
	})
	return o
}

func TestSchedules(t *testing.T) {
	// a1 starts two sub-agents after thinking 1 s and 2 s. a4 waits for both, and thinks 3 s.
	agents := []traces.Row{
		call("a1", 0), call("a2", 2*s, "a1"), call("a3", 3*s, "a1"), call("b1", 5*s),
		call("a4", 7*s, "a1", "a2", "a3"), call("b2", 60*s, "b1"),
	}
	noEnds := []traces.Row{call("a1", 0), call("a2", 4*s, "a1"), call("a3", 20*s, "a2")}
	for i := range noEnds {
		noEnds[i].Time.End = traces.Optional[time.Duration]{}
	}
	for name, test := range map[string]struct {
		shape Shape
		takes time.Duration
		rows  []traces.Row
		want  string
	}{
		"recorded": {Shape{}, s, agents, "a1@0s a2@2s a3@3s a4@7s b1@5s b2@1m0s"},
		"recorded, slow engine": {
			Shape{}, 10 * s, agents, "a1@0s a2@2s(overtakes) a3@3s(overtakes) a4@7s(overtakes) b1@5s b2@1m0s",
		},
		"the source did not wait": {
			Shape{}, 10 * s, []traces.Row{call("a1", 0), call("a2", s/2, "a1")}, "a1@0s a2@500ms",
		},
		"speed":    {Shape{Speed: 4}, s / 8, agents, "a1@0s a2@500ms a3@750ms a4@1.75s b1@1.25s b2@15s"},
		"max idle": {Shape{MaxIdle: 2 * s}, s, agents, "a1@0s a2@2s a3@3s a4@7s b1@5s b2@10s"},
		"warm-up and duration": {
			Shape{Warmup: 3 * s, Duration: 4 * s}, s, agents, "a1@0s(warm-up) a2@2s(warm-up) a3@3s b1@5s",
		},
		"warm-up by count": {Shape{WarmupRequests: 1, Duration: 2 * s}, s, agents, "a1@0s(warm-up) a2@2s a3@3s"},

		"causal, as recorded": {Shape{Causal: true}, s, agents, "a1@0s a2@2s a3@3s a4@7s b1@5s b2@1m0s"},
		"causal, slow engine": {Shape{Causal: true}, 10 * s, agents, "a1@0s a2@11s a3@12s a4@25s b1@5s b2@1m9s"},
		"causal, fast engine": {Shape{Causal: true}, s / 2, agents, "a1@0s a2@1.5s a3@2.5s a4@6s b1@5s b2@59.5s"},
		"causal, compressed": {
			Shape{Causal: true, Speed: 2, MaxIdle: 5 * s}, s, agents, "a1@0s a2@1.5s a3@2s a4@4.5s b1@2.5s b2@8.5s",
		},
		"causal, no ends": {Shape{Causal: true}, 10 * s, noEnds, "a1@0s a2@10s a3@26s"},

		"one at a time": {Shape{Concurrency: 1}, s, agents, "a1@0s a2@1s a3@2s a4@4s b1@3s b2@5s"},
		"two at a time": {
			Shape{Concurrency: 2}, s, []traces.Row{
				call("a1", 0), call("a2", s, "a1"), call("a3", 2*s, "a2"), call("b1", 9*s),
			}, "a1@0s a2@1s a3@2s b1@0s",
		},
		"closed, with limit": {
			Shape{Concurrency: 1, Warmup: s, Duration: 2 * s}, s, agents, "a1@0s(warm-up) a2@1s a3@2s",
		},
		"one user": {Shape{Concurrency: 1, Causal: true}, s, agents, "a1@0s a2@2s a3@3s a4@7s b1@8s b2@1m3s"},
		"a user, with limit": {
			Shape{Concurrency: 1, Causal: true, Duration: 30 * s}, s, agents, "a1@0s a2@2s a3@3s a4@7s b1@8s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := play(t, test.shape, test.takes, clock.Portable{}, test.rows...).String(); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			want := strings.ReplaceAll(test.want, "(overtakes)", "")
			if got := rehearse(t, test.shape, test.takes, test.rows...).String(); got != want {
				t.Errorf("on the virtual clock got %s\nwant %s", got, want)
			}
		})
	}
}

// rehearse is [play] on the virtual clock.
func rehearse(t *testing.T, shape Shape, takes time.Duration, rows ...traces.Row) outcome {
	t.Helper()
	shape.Speed = cmp.Or(shape.Speed, 1)
	shape.Load = 1
	script, err := NewScript(Turns(stream(rows), shape, nil), shape, func(*Turn) {})
	testenv.Check(t, err)
	o := outcome{sent: map[string]*sending{}}
	rehearsal := script.Rehearse()
	// All requests take as long, so they end in the order in which they left.
	var inFlight []*sending
	for {
		at, isDue := rehearsal.Next()
		switch {
		case len(inFlight) > 0 && (!isDue || inFlight[0].done <= at):
			rehearsal.End(inFlight[0].turn.Serial, inFlight[0].done)
			inFlight = inFlight[1:]
		case isDue:
			turn, isWarmup := rehearsal.Depart()
			o.sent[turn.ID] = &sending{Departure: Departure{Warmup: isWarmup}, turn: turn, sent: at, done: at + takes}
			inFlight = append(inFlight, o.sent[turn.ID])
		default:
			return o
		}
	}
}

type lateWaiter struct{ clock.Portable }

func (w lateWaiter) Until(ctx context.Context, deadline time.Time) error {
	return w.Portable.Until(ctx, deadline.Add(7*time.Millisecond))
}

func TestLatenessDoesNotAccumulateAndRequestsAreBuiltJustAhead(t *testing.T) {
	got := play(t, Shape{}, s, lateWaiter{}, call("a", 0), call("b", s), call("c", time.Hour))
	ahead := got.sent["c"].sent - got.sent["c"].built
	if got.String() != "a@0s b@1s c@1h0m0s" || ahead < s || ahead > 10*s {
		t.Errorf("got %s, the last built %v ahead", got, ahead)
	}
}

func TestNoTurnOvertakesAndAClosedLoopStaysFull(t *testing.T) {
	testenv.Property(t, func(rt *rapid.T) {
		var rows []traces.Row
		for i := range rapid.IntRange(1, 30).Draw(rt, "rows") {
			row := call(fmt.Sprint(rapid.StringMatching("[a-d]").Draw(rt, "session"), i), time.Duration(i)*s/2)
			for _, earlier := range rows {
				if earlier.Order.Session == row.Order.Session && rapid.Bool().Draw(rt, "depends") {
					row.Order.DependsOn = append(row.Order.DependsOn, earlier.ID)
				}
			}
			rows = append(rows, row)
		}
		shape := Shape{Concurrency: rapid.IntRange(0, 5).Draw(rt, "concurrency")}
		shape.Causal = shape.Concurrency == 0 || rapid.Bool().Draw(rt, "causal")
		got := play(t, shape, 3*s, clock.Portable{}, rows...)
		roots := 0
		for _, row := range rows {
			if got.sent[row.ID] == nil {
				rt.Fatalf("%s was not sent: %s", row.ID, got)
			}
			for _, id := range row.Order.DependsOn {
				if got.sent[row.ID].sent < got.sent[id].done {
					rt.Fatalf("%s overtook %s: %s", row.ID, id, got)
				}
			}
			if len(row.Order.DependsOn) == 0 {
				roots++
			}
		}
		if !shape.Causal && (got.peakInFlight > shape.Concurrency || got.peakInFlight < min(roots, shape.Concurrency)) {
			rt.Fatalf("%d were in flight: %s", got.peakInFlight, got)
		}
	})
}

// sessions have two turns, 7 s apart, behind a system prompt of two blocks.
func sessions(n int) (rows []traces.Row) {
	for i := range n {
		for turn := range 2 {
			row := call(fmt.Sprint("s", i, ".", turn), time.Duration(10*i+7*turn)*s)
			row.Order.Session = fmt.Sprint("s", i)
			row.Request.Prefix = traces.Prefix{
				Hashes:    []uint64{1, 2, uint64(100 + i), uint64(200 + i)}[:3+turn],
				Unit:      traces.Tokens,
				BlockSize: 16,
				Length:    int64(48 + 16*turn),
			}
			if turn > 0 {
				row.Order.DependsOn = []string{rows[len(rows)-1].ID}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestLoadTakesWholeSessionsAndKeepsTheirPauses(t *testing.T) {
	named := sessions(40)
	nameless := sessions(40)
	for i := range nameless {
		nameless[i].Order = traces.Order{} // only the hashes show the sessions
	}
	for _, rows := range [][]traces.Row{named, nameless} {
		var smaller outcome
		for _, load := range []float64{0.25, 0.5, 1, 2.5} {
			got := play(t, Shape{Load: load}, s, clock.Portable{}, rows...)
			if n := float64(len(got.sent)); n < 80*load-4 || n > 80*load+4 {
				t.Errorf("load %v sent %v", load, n)
			}
			for id, first := range got.sent {
				second := got.sent[strings.Replace(id, ".0", ".1", 1)]
				if second == nil || second != first && second.sent-first.sent != 7*s {
					t.Fatalf("load %v: %s was not followed 7 s later: %s", load, id, got)
				}
				clone := first.turn
				if clone.Copy > 0 && (clone.Common != 2 || first.sent == got.sent[clone.Source.ID].sent) {
					t.Errorf("%s shares %d blocks, and left at %v", id, clone.Common, first.sent)
				}
			}
			for id := range smaller.sent {
				if got.sent[id] == nil {
					t.Errorf("load %v lacks %s, which a lower load had", load, id)
				}
			}
			smaller = got
		}
	}
}

func TestOnlyAClosedLoopTakesATraceWithoutTimes(t *testing.T) {
	rows := []traces.Row{{ID: "a"}, {ID: "b"}}
	for _, err := range Turns(stream(rows), Shape{Speed: 1, Load: 1}, nil) {
		if !errors.Is(err, errNoTimes) {
			t.Errorf("got %v, want %v", err, errNoTimes)
		}
	}
	if got := play(t, Shape{Concurrency: 1}, s, clock.Portable{}, rows...).String(); got != "a@0s b@1s" {
		t.Errorf("got %s, want a@0s b@1s", got)
	}
}

func TestASharedBlockOfBytesHasOneLengthInTokens(t *testing.T) {
	var ruler blockRuler
	measure := func(tokens int64, hashes ...uint64) []int32 {
		return ruler.measure(&traces.Row{
			Request: traces.Request{
				Prefix: traces.Prefix{
					Hashes:    hashes,
					Unit:      traces.Bytes,
					BlockSize: 100,
					Length:    int64(100 * len(hashes)),
				},
			},
			Reply: traces.Reply{Usage: traces.Usage{Input: traces.Some(tokens)}},
		})
	}
	first := measure(50, 1, 2)
	second := measure(150, 1, 2, 3, 4)
	if !slices.Equal(first, []int32{25, 50}) || !slices.Equal(second, []int32{25, 50, 100, 150}) {
		t.Errorf("the blocks end at %v and %v, want 25 and 50 in both, and then 100 and 150", first, second)
	}
}

func TestTheSpoolGivesBackWhatOverflowedToDisk(t *testing.T) {
	store := spool{inMemory: spoolMemoryBytes - 25_000}
	var bodies [][]byte
	var places []spooled
	for i := range 5 {
		body := make([]byte, 10_000)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(body)
		place, err := store.put(&Source{Row: traces.Row{Request: traces.Request{Body: body}}})
		testenv.Check(t, err)
		bodies = append(bodies, body)
		places = append(places, place)
	}
	for i, place := range slices.Backward(places) {
		source, err := store.get(place)
		if err != nil || !bytes.Equal(source.Request.Body, bodies[i]) || (place.data == nil) != (i >= 2) {
			t.Errorf("body %d: %v", i, err)
		}
	}
	testenv.Check(t, store.close())
}
