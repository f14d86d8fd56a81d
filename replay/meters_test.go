package replay

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// metered is an engine whose page of metrics takes time.
type metered struct {
	*imitation
	// idleCost is what the page takes before the trace's first request, and busyCost what it takes from then on.
	idleCost, busyCost time.Duration
	// blocks makes every other request wait for the page.
	blocks bool
	// distance delays every answer.
	distance time.Duration

	lock         sync.Mutex
	blockedUntil time.Time
}

func (m *metered) RoundTrip(r *http.Request) (*http.Response, error) {
	m.mu.Lock()
	served := len(m.measured())
	m.mu.Unlock()
	cost := m.idleCost
	if served > 0 {
		cost = m.busyCost
	}
	isPage := r.URL.Path == "/metrics"
	m.lock.Lock()
	if isPage && m.blocks {
		m.blockedUntil = time.Now().Add(cost)
	}
	wait := max(0, time.Until(m.blockedUntil))
	m.lock.Unlock()
	if !isPage {
		time.Sleep(m.distance + wait)
		return m.imitation.RoundTrip(r)
	}
	time.Sleep(m.distance + cost)
	page := fmt.Sprintf("vllm:num_requests_running 1\nvllm:prefix_cache_queries_total %d\n", served)
	return respond(http.StatusOK, page), nil
}

// steadyChats returns a request every 50 ms for ten seconds.
func steadyChats() []traces.Row {
	var rows []traces.Row
	for i := range 200 {
		rows = append(rows, chat(time.Duration(i)*50*time.Millisecond, "", "hello"))
	}
	return rows
}

// readings returns the samples and the notes of a scenario's only trial.
func (s *scenario) readings(t *testing.T) (samples []traces.FleetSample, notes string) {
	t.Helper()
	run := testenv.Open(t, s.run())
	manifest := run.Manifests()[0]
	samples, err := run.FleetSamples(manifest.Writer)
	testenv.Check(t, err)
	return samples, strings.Join(manifest.Notes, "\n")
}

// countHeldUp counts the rows that waited for more than the distance and the engine.
func countHeldUp(rows []traces.Row, distance time.Duration) int {
	heldUp := 0
	for _, row := range rows {
		if row.TTFT().Value > distance+time.Millisecond {
			heldUp++
		}
	}
	return heldUp
}

func TestReadingMetricsDoesNotHoldUpRequests(t *testing.T) {
	const slow = 100 * time.Millisecond
	for _, test := range []struct {
		name   string
		engine *metered
		// These are the least and the most readings, and the most requests that may have waited for one.
		minSamples, maxSamples, maxHeldUp int
		wantNote                          string
	}{
		{"a quick page", &metered{}, 10, 12, 0, ""},
		{"a distant server", &metered{distance: slow}, 8, 12, 0, ""},
		{"a page that waits for the engine's step", &metered{busyCost: slow}, 10, 12, 0, ""},
		{"a page that blocks", &metered{idleCost: slow, busyCost: slow, blocks: true}, 2, 2, 0, slowMetricsNote},
		{"a page that blocks only under load", &metered{busyCost: slow, blocks: true}, 4, 4, 4, stallingMetricsNote},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := on("vllm", Options{})
			s.engine.reportsCached = true
			test.engine.imitation = s.engine
			s.network = test.engine
			rows := s.succeed(t, steadyChats()...)
			samples, notes := s.readings(t)
			check(t, "the notes", notes, test.wantNote)
			if len(samples) < test.minSamples || len(samples) > test.maxSamples {
				t.Fatalf("got %d readings, want %d to %d", len(samples), test.minSamples, test.maxSamples)
			}
			if heldUp := countHeldUp(rows, test.engine.distance); heldUp > test.maxHeldUp {
				t.Errorf("%d requests waited, want at most %d", heldUp, test.maxHeldUp)
			}
			check(t, "the counter at the end", *samples[len(samples)-1].PrefixQueries, 200)
			hasGauge := slices.ContainsFunc(samples, func(s traces.FleetSample) bool { return s.Running != nil })
			check(t, "a gauge is stored", hasGauge, test.wantNote != slowMetricsNote)
		})
	}
}

func TestAFleetsMetricsAreAddedUp(t *testing.T) {
	s, _ := onFleet("")
	s.succeed(t, twoSessions("")...)
	samples, _ := s.readings(t)
	// Each replica shows a queue of 3, and a KV cache that is half full.
	check(t, "the queue", *samples[0].Queued, 9)
	check(t, "the KV use", *samples[0].KVUse, 0.5)
	check(t, "the last replica", samples[0].Replicas[2].Replica, "http://c")
	check(t, "its queue", *samples[0].Replicas[2].Queued, 3)
}

// spy is a network that notes the key and the team that came with each request for a page.
type spy struct {
	hosts
	mu    sync.Mutex
	asked []string
}

func (s *spy) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.URL.Path == "/metrics" {
		s.asked = append(s.asked, r.URL.Host+r.Header.Get("Authorization")+r.Header.Get("X-Team"))
	}
	return s.hosts.RoundTrip(r)
}

// behindRouter returns a scenario against a router of no known kind, whose workers' metrics are at the addresses.
func behindRouter(addresses ...string) (*scenario, *spy) {
	network := &spy{hosts: hosts{
		"router": {quirks: documented["openai"]},
		"a":      {quirks: documented["vllm"]},
		"b":      {quirks: documented["sglang"]},
		"down":   {dead: true},
		"stack":  {quirks: quirks{pages: map[string]string{"/metrics": "router_cpu_usage_percent 3\n"}}},
	}}
	s := &scenario{network: network}
	s.plan.Targets = []Target{{
		Name: "t", URL: "http://router", APIKey: apiKey, Headers: []string{"X-Team: blue"}, MetricsURLs: addresses,
	}}
	return s, network
}

func TestWorkersAreReadInPlaceOfTheirRouterAndWithoutItsKeys(t *testing.T) {
	s, network := behindRouter("http://a/metrics", "http://b")
	s.succeed(t, twoSessions("")...)
	samples, _ := s.readings(t)
	check(t, "the queue of both", *samples[0].Queued, 6)
	slices.Sort(network.asked)
	check(t, "the pages that were asked for", slices.Compact(network.asked), []string{"a", "b"})
}

func TestAWrongMetricsURLIsFoundBeforeTheTrial(t *testing.T) {
	for address, want := range map[string]string{
		"http://down":      "--metrics-url http://down: it cannot be reached",
		"http://a/none":    "--metrics-url http://a: it answers HTTP 404",
		"http://a/version": "it shows no engine's metrics",
		"http://stack":     "it is a router's page",
	} {
		s, _ := behindRouter(address)
		check(t, "the rows", len(s.play(t, twoSessions("")...)), 0)
		s.says(t, want)
	}
}

// takingTurns is a router that passes each request for its metrics to the other of two workers.
type takingTurns struct {
	*imitation
	readings atomic.Int64
}

func (r *takingTurns) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Path != "/metrics" {
		return r.imitation.RoundTrip(request)
	}
	queries := 100 + 800*(r.readings.Add(1)%2)
	return respond(http.StatusOK, fmt.Sprintf("vllm:prefix_cache_queries_total %d\n", queries)), nil
}

func TestReadingsOfSeveralWorkersAreNotTakenForOneEngines(t *testing.T) {
	s := on("vllm", Options{})
	s.engine.reportsCached = true
	s.network = &takingTurns{imitation: s.engine}
	s.succeed(t, steadyChats()...)
	samples, notes := s.readings(t)
	check(t, "the readings", len(samples), 0)
	check(t, "the notes", notes, mixedMetricsNote)
}
