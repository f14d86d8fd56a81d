package replay

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/traces"
)

const apiKey = "sk-the-key-0123456789"

// captured returns a request as the proxy would have stored it. It took a second, and its reply was "recorded", in 7
// tokens.
func captured(at time.Duration, path, body string) traces.Row {
	dialect, _ := wire.Route(http.MethodPost, path)
	policy := describe.Policy{Key: link.PublicKey(), BlockBytes: 32, KeepText: true}
	row := policy.Parse(describe.Request{Dialect: dialect, URL: &url.URL{Path: path}, Body: []byte(body)}).
		RowWithoutResponse([]byte(`{"role":"assistant","content":"recorded"}`))
	row.ID = at.String()
	row.Time = traces.Timing{Clock: traces.UTCClock, Sent: 1e18 + int64(at), End: traces.Some(time.Second)}
	row.Reply.Outcome = traces.OK
	row.Reply.Usage.Output = traces.Some[int64](7)
	return *row
}

// chat returns a request with what a user said, and "recorded" replies in between. fields adds members to its body.
func chat(at time.Duration, fields string, said ...string) traces.Row {
	var messages []string
	for _, text := range said {
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":%q}`, text))
	}
	return captured(at, chatRoute, `{"model":"recorded",`+fields+
		`"messages":[{"role":"system","content":"`+marker+strings.Repeat(" rule", 40)+`"},`+
		strings.Join(messages, `,{"role":"assistant","content":"recorded"},`)+`]}`)
}

// scenario is a replay on a fake clock. It may be played again.
type scenario struct {
	Options
	engine *imitation
	// network, unless nil, answers in the engine's place.
	network http.RoundTripper
	plan    Plan
	// meanwhile, unless nil, runs beside the replay, and may interrupt it.
	meanwhile func(interrupt func())

	// The fields below are the outcome of the last play. warnings has all that the observer heard, line by line.
	dir        string
	results    []Result
	capacities []Capacity
	activities []string
	warnings   string
	err        error
}

// on returns a scenario against an imitation of a kind of engine.
func on(kind string, options Options) *scenario {
	return &scenario{Options: options, engine: &imitation{quirks: documented[kind]}}
}

// play replays the rows, and returns those of the first target's run, if there is one.
func (s *scenario) play(t *testing.T, rows ...traces.Row) []traces.Row {
	t.Helper()
	// The trace is built in memory, since the channels of the Parquet decoder cannot cross into a synctest bubble.
	var builder traces.Builder
	for i := range rows {
		testenv.Check(t, builder.Add(&rows[i]))
	}
	trace, err := builder.Finish(nil)
	testenv.Check(t, err)
	s.plan.Workloads = []Workload{{Name: "w", Trace: trace, Options: s.Options}}
	if s.plan.Targets == nil {
		s.plan.Targets = []Target{{Name: "t", URL: "http://engine", APIKey: apiKey}}
	}
	if !s.plan.Resume {
		s.dir = t.TempDir()
	}
	s.warnings = ""
	s.capacities = nil
	s.activities = nil
	emptyPools()
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		if s.meanwhile != nil {
			go s.meanwhile(interrupt)
		}
		observer := Observer{
			OnReady:    func(_ string, _ traces.Engine, warnings []string) { s.addWarnings(warnings) },
			OnActivity: func(_, activity string) { s.activities = append(s.activities, activity) },
			OnResult:   func(r Result) { s.addWarnings(r.Warnings) },
			OnCapacity: func(c Capacity) { s.capacities = append(s.capacities, c) },
		}
		r := &runner{
			plan:      s.plan,
			dir:       s.dir,
			observer:  observer.withDefaults(),
			waiter:    clock.Portable{},
			transport: cmp.Or(s.network, http.RoundTripper(s.engine)),
		}
		s.err = r.run(ctx)
		s.results = r.results
		time.Sleep(time.Hour) // This lets the streams that were abandoned end.
	})
	emptyPools()
	if len(s.results) == 0 {
		return nil
	}
	return testenv.Rows(t, s.run())
}

func (s *scenario) addWarnings(warnings []string) { s.warnings += strings.Join(warnings, "\n") + "\n" }

// emptyPools drops the Parquet decoders that were kept for reuse. A resumed replay reads
// its run inside the bubble, and a decoder made in one is fatal anywhere else.
func emptyPools() {
	runtime.GC()
	runtime.GC() // A sync.Pool keeps things through one collection.
}

func (s *scenario) run() string { return filepath.Join(s.dir, s.plan.Targets[0].Name) }

// succeed is play, for a replay in which nothing may fail.
func (s *scenario) succeed(t *testing.T, rows ...traces.Row) []traces.Row {
	t.Helper()
	run := s.play(t, rows...)
	hasFailed := func(r Result) bool { return r.Failed > 0 || r.Status != traces.Complete }
	if s.err != nil || slices.ContainsFunc(s.results, hasFailed) {
		t.Fatalf("got %v and %+v, want complete trials without failures", s.err, s.results)
	}
	return run
}

// says checks that each phrase is among the warnings or the error.
func (s *scenario) says(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if said := s.warnings + fmt.Sprint(s.err); !strings.Contains(said, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, said)
		}
	}
}

// check fails the test unless got equals want.
func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// cachedShare returns the share of the measured input tokens that the engine had in its cache.
func cachedShare(rows []traces.Row) float64 {
	var cached, input int64
	for _, row := range rows {
		if row.Trial.Phase == traces.PhaseMeasured {
			cached += row.Reply.Usage.Cached.Value
			input += row.Reply.Usage.Input.Value
		}
	}
	return float64(cached) / float64(input)
}
