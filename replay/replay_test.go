package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/traces"
)

// fakeEngine takes firstToken to start each reply, and then gives two more
// tokens a second apart.
type fakeEngine struct {
	firstToken time.Duration

	mu       sync.Mutex
	arrivals []time.Time
	bodies   []string
	requests []*http.Request
}

func (e *fakeEngine) RoundTrip(r *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}}
	if r.Method == http.MethodGet {
		response.Body = io.NopCloser(strings.NewReader(`{"data":[{"id":"served","owned_by":"vllm"}]}`))
		return response, nil
	}
	body, err := io.ReadAll(r.Body)
	e.mu.Lock()
	e.arrivals, e.bodies, e.requests = append(e.arrivals, time.Now()), append(e.bodies, string(body)), append(e.requests, r)
	e.mu.Unlock()
	if strings.Contains(string(body), "refuse") {
		response.StatusCode, response.Body = http.StatusBadRequest, io.NopCloser(strings.NewReader(string(body)+r.Header.Get("Authorization")))
		return response, err
	}
	reader, writer := io.Pipe()
	response.Body = reader
	go func() {
		for _, wait := range []time.Duration{e.firstToken, time.Second, time.Second} {
			if err := (clock.Portable{}).Until(r.Context(), time.Now().Add(wait)); err != nil {
				writer.CloseWithError(err)
				return
			}
			_, _ = io.WriteString(writer, `data: {"choices":[{"delta":{"content":"x"}}]}`+"\n\n")
		}
		_, err := io.WriteString(writer, `data: {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":5,"completion_tokens":3}}`+"\n\n")
		writer.CloseWithError(err)
	}()
	return response, err
}

func chatAt(offset time.Duration, prompt string) traces.Row {
	return traces.Row{
		ID: offset.String(), Time: traces.Timing{Clock: traces.UTCClock, Sent: 1e18 + int64(offset)},
		Order: traces.Order{SessionHint: "s"},
		Request: traces.Request{
			Dialect: traces.OpenAIChat, Path: "/v1/chat/completions?beta=true", Model: "recorded", Headers: []string{"anthropic-beta: b", "cookie: c"},
			Body: fmt.Appendf(nil, `{"model":"recorded","stream":true,"messages":[{"role":"user","content":%q}]}`, prompt),
		},
	}
}

// scenario is a replay on a fake clock.
type scenario struct {
	engine    fakeEngine
	options   Options
	waiter    clock.Waiter
	stopAfter time.Duration

	dir      string
	progress Progress
	err      error
}

func (s *scenario) play(t *testing.T, rows ...traces.Row) {
	t.Helper()
	// The source stays a journal: the Parquet decoder's channels cannot cross into a bubble.
	source := t.TempDir()
	recorder, err := traces.NewRecorder(source, traces.Manifest{Command: "capture"}, traces.RecorderOptions{})
	testenv.Check(t, err)
	for i := range rows {
		testenv.Check(t, recorder.Append(&rows[i]))
	}
	trace := testenv.Open(t, source)
	testenv.Check(t, recorder.Close(traces.Complete))

	if s.dir = filepath.Join(t.TempDir(), "run"); s.waiter == nil {
		s.waiter = clock.Portable{}
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		if s.stopAfter > 0 {
			time.AfterFunc(s.stopAfter, stop)
		}
		target := Target{Name: "t", URL: "http://engine/v1", APIKey: "sk-the-key"}
		s.progress, s.err = run(ctx, trace, target, s.dir, s.options, &s.engine, s.waiter)
	})
}

func (s *scenario) offsets() (offsets []time.Duration) {
	for _, at := range s.engine.arrivals {
		offsets = append(offsets, at.Sub(s.engine.arrivals[0]))
	}
	return offsets
}

func TestRequestsLeaveAtTheirOffsetsHoweverSlowTheEngine(t *testing.T) {
	s := &scenario{engine: fakeEngine{firstToken: 5 * time.Minute}, options: Options{Speed: 4}}
	s.play(t, chatAt(time.Hour, "c"), chatAt(0, "a"), chatAt(time.Second, "b"))
	testenv.Check(t, s.err)
	if want := []time.Duration{0, 250 * time.Millisecond, 15 * time.Minute}; !slices.Equal(s.offsets(), want) {
		t.Errorf("sent at %v, want %v", s.offsets(), want)
	}
	rows := testenv.Rows(t, s.dir)
	for _, row := range rows {
		if row.TTFT().Value != 5*time.Minute || row.TPOT().Value != time.Second || row.Lateness() != traces.Some[time.Duration](0) ||
			row.Trial.Load != "speed=4" || row.Request.Body != nil || row.Reply.Message != nil {
			t.Errorf("got %+v", row)
		}
	}
	if rows[1].Trial.SourceID != "1s" || rows[1].Order.Session != "s" || !slices.Equal(rows[1].Order.DependsOn, []string{rows[0].ID}) {
		t.Errorf("got %+v", rows[1])
	}
}

type lateWaiter struct{ clock.Portable }

func (w lateWaiter) Until(ctx context.Context, deadline time.Time) error {
	return w.Portable.Until(ctx, deadline.Add(7*time.Millisecond))
}

func TestLatenessIsRecordedAndDoesNotAccumulate(t *testing.T) {
	s := &scenario{waiter: lateWaiter{}}
	s.play(t, chatAt(0, "a"), chatAt(time.Second, "b"), chatAt(2*time.Second, "c"))
	if last := testenv.Rows(t, s.dir)[2]; last.Lateness().Value != 7*time.Millisecond || s.offsets()[2] != 2*time.Second {
		t.Errorf("the last left at %v, %v late", s.offsets()[2], last.Lateness())
	}
}

func TestAnInterruptKeepsWhatWasMeasured(t *testing.T) {
	s := &scenario{stopAfter: 11 * time.Second}
	s.play(t, chatAt(0, "done"), chatAt(10*time.Second, "in flight"), chatAt(time.Hour, "never sent"))
	rows := testenv.Rows(t, s.dir)
	if !errors.Is(s.err, context.Canceled) || len(rows) != 2 || rows[0].Reply.Outcome != traces.OK || rows[1].Reply.Outcome != traces.Cancelled ||
		testenv.Open(t, s.dir).Manifests()[0].Status != traces.Interrupted {
		t.Errorf("got %v and %+v", s.err, rows)
	}
}

func TestFailuresAreRowsThatQuoteNothing(t *testing.T) {
	s := &scenario{engine: fakeEngine{firstToken: time.Hour}, options: Options{Timeout: time.Minute}}
	s.play(t, chatAt(0, "refuse"), chatAt(time.Second, "slow"))
	rows := testenv.Rows(t, s.dir)
	if rows[0].Reply.Error != "HTTP 400: Bad Request" || rows[1].Reply.ErrorKind != traces.ErrorTimeout || rows[1].EndToEnd().Value != time.Minute {
		t.Errorf("got %+v", rows)
	}
	if p := s.progress; s.err != nil || p.Failed != 2 || !strings.Contains(p.FirstError, "refuse") || strings.Contains(p.FirstError, "sk-the-key") {
		t.Errorf("got %+v, %v", p, s.err)
	}
}

func TestWhatIsSent(t *testing.T) {
	s := &scenario{}
	s.play(t, chatAt(0, "a"))
	const want = `{"model":"served","stream":true,"messages":[{"role":"user","content":"a"}],"stream_options":{"include_usage":true}}`
	r := s.engine.requests[0]
	if s.engine.bodies[0] != want || r.URL.String() != "http://engine/v1/chat/completions?beta=true" ||
		r.Header.Get("Authorization") != "Bearer sk-the-key" || r.Header.Get("Anthropic-Beta") != "b" || r.Header.Get("Cookie") != "" {
		t.Errorf("sent %s to %s with %v", s.engine.bodies[0], r.URL, r.Header)
	}
	if got := testenv.Open(t, s.dir).Manifests()[0].Engine; got != (traces.Engine{Name: "vllm", URL: "http://engine", Model: "served"}) {
		t.Errorf("got %+v", got)
	}
}

func TestRowsWithoutTextShareWhatTheirHashesSay(t *testing.T) {
	hashed := func(offset time.Duration, scope string, hashes ...uint64) traces.Row {
		row := chatAt(offset, "")
		row.Request.Body, row.Reply.Usage.Output = nil, traces.Some[int64](17)
		row.Request.Prefix = traces.Prefix{Hashes: hashes, Unit: traces.Bytes, BlockSize: 100, Length: int64(100*len(hashes) - 30), Scope: scope}
		return row
	}
	s := &scenario{}
	s.play(t, hashed(0, "a", 1, 2, 3), hashed(1, "a", 1, 2, 4, 5), hashed(2, "b", 1, 2, 3), hashed(3, "nothing to send"))
	prompt := func(i int) string { return gjson.Get(s.engine.bodies[i], "messages.0.content").Str }
	if len(prompt(0)) != 270 || prompt(0)[:200] != prompt(1)[:200] || prompt(0)[200:220] == prompt(1)[200:220] || prompt(0)[:20] == prompt(2)[:20] ||
		gjson.Get(s.engine.bodies[0], "max_tokens").Int() != 17 {
		t.Errorf("sent %q", s.engine.bodies)
	}
	if rows := testenv.Rows(t, s.dir); len(rows) != 3 || !rows[0].Request.Synthetic || s.progress.Skipped != 1 || len(testenv.Open(t, s.dir).Warnings()) != 1 {
		t.Errorf("got %+v, %+v", s.progress, rows)
	}
}

func TestATraceWithoutTimesLeavesNoRun(t *testing.T) {
	s, row := &scenario{}, chatAt(0, "a")
	row.Time = traces.Timing{}
	s.play(t, row)
	if _, err := os.Stat(s.dir); s.err == nil || !strings.Contains(s.err.Error(), "no send time") || err == nil {
		t.Errorf("got %v, and %v for the folder", s.err, err)
	}
}

func TestCheckNamesTheCause(t *testing.T) {
	for status, want := range map[int]string{http.StatusUnauthorized: "API key", http.StatusServiceUnavailable: "not ready", http.StatusNotFound: "<nil>"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		if got := fmt.Sprint(Target{Name: "t", URL: server.URL + "/?key=SECRET"}.Check(t.Context())); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("HTTP %d: got %s", status, got)
		}
		server.Close()
	}
}
