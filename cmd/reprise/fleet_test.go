package main

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
)

// startStickyRouter serves a router that keeps each X-Session-Id on one worker. Other requests take turns.
func startStickyRouter(t *testing.T, workers []string) string {
	t.Helper()
	var proxies []*httputil.ReverseProxy
	for _, worker := range workers {
		address, err := url.Parse(worker)
		testenv.Check(t, err)
		proxies = append(proxies, httputil.NewSingleHostReverseProxy(address))
	}
	var mu sync.Mutex
	homes := map[string]int{}
	turn := 0
	return startServer(t, func(w http.ResponseWriter, r *http.Request) {
		session := r.Header.Get("X-Session-Id")
		mu.Lock()
		home, known := homes[session]
		if !known || session == "" {
			home = turn % len(proxies)
			homes[session] = home
			turn++
		}
		mu.Unlock()
		proxies[home].ServeHTTP(w, r)
	})
}

// sendSessions sends three sessions of four turns, one after another.
func sendSessions(t *testing.T, address string) {
	t.Helper()
	for _, session := range []string{"ann", "bob", "cat"} {
		messages := fmt.Sprintf(`{"role":"user","content":%q}`, strings.Repeat(session+" ", 600))
		for range 4 {
			body := `{"model":"simulated","max_tokens":2,"messages":[` + messages + `]}`
			reply := call{url: address + chatPath, body: body, session: session}.mustSend(t)
			messages += "," + gjson.Get(reply, "choices.0.message").Raw + `,{"role":"user","content":"go on"}`
		}
	}
}

func TestAReplayKeepsTheCacheHitsOfAFleet(t *testing.T) {
	t.Parallel()
	var workers []string
	for range 4 {
		workers = append(workers, launchSim(t, "--decode", "1ms", "--prefill", "1us"))
	}
	all := strings.Join(workers, ",")
	router := startStickyRouter(t, workers)
	prod := filepath.Join(t.TempDir(), "prod")
	proxy := launchCapture(t, router, prod, "--content", "hashes")
	sendSessions(t, proxy.url)
	proxy.interrupt()

	runs := t.TempDir()
	succeed(t, "replay", prod, "--timing", "causal", "-o", runs,
		"--target", "router="+router, "--metrics-url", "router="+all,
		"--target", "sticky="+all)
	cachedShare := func(path string) float64 {
		summary := gjson.Parse(succeed(t, "inspect", path, "--json").stdout)
		return summary.Get("cached_tokens").Float() / summary.Get("input_tokens").Float()
	}
	routed := filepath.Join(runs, "router")
	sticky := filepath.Join(runs, "sticky")
	// Three turns in four find nearly all of their prompt.
	for _, path := range []string{prod, routed, sticky} {
		if got := cachedShare(path); math.Abs(got-0.73) > 0.03 {
			t.Errorf("%s has a cached share of %.3f, want 0.73", filepath.Base(path), got)
		}
	}
	requests := succeed(t, "inspect", sticky, "--json").query("fleet.replicas.#.requests")
	wantEqual(t, "the requests of each replica", requests, "[4,4,4,0]")
	wantEqual(t, "the workers", succeed(t, "inspect", routed, "--json").query("fleet.replicas.#"), "4")
	wantNoText(t, succeed(t, "compare", prod, routed, "--json").stdout, "was cached", "input cached")

	// With one request at a time, each turn of a session goes to another replica.
	succeed(
		t,
		"replay",
		prod,
		"--concurrency",
		"1",
		"--target",
		"scattered="+all,
		"--routing",
		"round-robin",
		"-o",
		runs,
	)
	scattered := succeed(t, "compare", prod, filepath.Join(runs, "scattered"), "--json")
	wantEqual(t, "equal work", scattered.query("equal_work"), "false")
	wantText(t, scattered.query("runs.1.unequal_work"), "of their input cached")
}
