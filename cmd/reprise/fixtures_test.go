package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// The route of a chat, and the two events of the shortest reply.
const (
	chatPath   = "/v1/chat/completions"
	firstEvent = `data: {"choices":[{"delta":{"content":"a"}}]}` + "\n\n"
	lastEvent  = `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\n"
)

// chatRow is a chat that was sent at a Unix time in nanoseconds, and asks for two tokens.
func chatRow(sent int64) traces.Row {
	return traces.Row{
		ID:   fmt.Sprint(sent),
		Time: traces.Timing{Clock: traces.UTCClock, Sent: sent},
		Request: traces.Request{
			Dialect: traces.OpenAIChat,
			Path:    chatPath,
			Body:    []byte(`{"messages":[{"role":"user","content":"a"}],"max_tokens":2}`),
		},
	}
}

// generated returns the path of a workload made from these arguments of `reprise generate`.
func generated(tb testing.TB, line string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "w.parquet")
	succeed(tb, append([]string{"generate", "-o", path}, strings.Fields(line)...)...)
	return path
}

// smallWorkload has 12 requests with 24 tokens of output each.
func smallWorkload(tb testing.TB) string {
	tb.Helper()
	return generated(tb, "requests --requests 12 --rate 20 --input-tokens 100 --output-tokens 24")
}

// converted returns the path of what `reprise convert` writes to a file with that extension.
func converted(tb testing.TB, extension string, args ...string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "out"+extension)
	succeed(tb, append([]string{"convert", "-o", path}, args...)...)
	return path
}

// profiledRows returns the rows of a run's profiled rounds.
func profiledRows(tb testing.TB, run string) []traces.Row {
	tb.Helper()
	return slices.DeleteFunc(testenv.Rows(tb, run), func(row traces.Row) bool {
		return row.Trial.Phase != traces.PhaseProfiled
	})
}

// copyOnTime copies a run as if no request had left late. A busy machine makes requests late, and compare rightly
// takes a late run for unequal work. change, unless nil, is also applied to each row and its number.
func copyOnTime(t *testing.T, run, to string, change func(i int, row *traces.Row)) {
	t.Helper()
	rows := testenv.Rows(t, run)
	for _, m := range testenv.Open(t, run).Manifests() {
		m.Rows = 0
		m.Conditions = nil
		recorder, err := traces.NewRecorder(to, m, traces.RecorderOptions{})
		testenv.Check(t, err)
		for i, row := range rows {
			trial := row.Trial
			s := m.Settings
			if trial.Workload != s.Workload || trial.Load != s.Load || trial.Round.Value != s.Round {
				continue
			}
			row.Time.Due.Value = 0
			if change != nil {
				change(i, &row)
			}
			testenv.Check(t, recorder.Append(&row))
		}
		testenv.Check(t, recorder.Close(m.Status))
	}
}

// onTime returns a folder with a [copyOnTime] of the runs of some targets, in that order.
func onTime(t *testing.T, runs string, targets ...string) string {
	t.Helper()
	copies := t.TempDir()
	for _, target := range targets {
		copyOnTime(t, filepath.Join(runs, target), filepath.Join(copies, target), nil)
	}
	return copies
}

// glob returns the paths that match a pattern, given in parts.
func glob(tb testing.TB, parts ...string) []string {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join(parts...))
	testenv.Check(tb, err)
	return paths
}

// call is a request to a server.
type call struct {
	url string
	// body is posted. Without one the request is a GET.
	body string
	// session, unless empty, is sent as X-Session-Id.
	session string
	// client is nil for the default one.
	client *http.Client
}

// send returns the body of the reply. Any status but 200 is an error.
func (c call) send(ctx context.Context) (string, error) {
	method := http.MethodPost
	if c.body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(c.body))
	if err != nil {
		return "", err
	}
	if c.session != "" {
		request.Header.Set("X-Session-Id", c.session)
	}
	client := c.client
	if client == nil {
		client = http.DefaultClient
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, reply)
	}
	return string(reply), err
}

// mustSend returns the body of the reply, and ends the test on an error.
func (c call) mustSend(tb testing.TB) string {
	tb.Helper()
	reply, err := c.send(tb.Context())
	testenv.Check(tb, err)
	return reply
}

// startServer serves a handler until the end of the test, and returns its URL.
func startServer(tb testing.TB, handler http.HandlerFunc) string {
	tb.Helper()
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

// heldEngine is an engine that finishes no reply until it is released.
type heldEngine struct {
	url string
	// started is closed when the first request has arrived.
	started chan struct{}
	// released is closed by the test.
	released chan struct{}
}

func startHeldEngine(tb testing.TB) heldEngine {
	tb.Helper()
	e := heldEngine{started: make(chan struct{}), released: make(chan struct{})}
	markStarted := sync.OnceFunc(func() { close(e.started) })
	e.url = startServer(tb, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, firstEvent)
		markStarted()
		select {
		case <-e.released:
			_, _ = io.WriteString(w, lastEvent)
		case <-r.Context().Done():
		}
	})
	return e
}

// instantEngine returns the URL of an engine that answers at once.
func instantEngine(tb testing.TB) string {
	tb.Helper()
	engine := startHeldEngine(tb)
	close(engine.released)
	return engine.url
}
