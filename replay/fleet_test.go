package replay

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// hosts is a network of imitations, by their hosts' names.
type hosts map[string]*imitation

func (h hosts) RoundTrip(r *http.Request) (*http.Response, error) { return h[r.URL.Host].RoundTrip(r) }

// onFleet returns a scenario against the replicas a, b and c, which report their cached tokens.
func onFleet(routing string) (*scenario, hosts) {
	network := hosts{}
	for _, name := range []string{"a", "b", "c"} {
		network[name] = &imitation{quirks: documented["vllm"]}
		network[name].reportsCached = true
	}
	s := &scenario{Options: Options{}, network: network}
	s.plan.Targets = []Target{{Name: "t", URL: "http://a,http://b, http://c", Routing: routing}}
	return s, network
}

// twoSessions returns two sessions of three turns each, which alternate. They are named in the given header, or in
// none if that is empty.
func twoSessions(header string) []traces.Row {
	var rows []traces.Row
	for turn := range 3 {
		for i, name := range []string{"ann", "bob"} {
			said := slices.Repeat([]string{name + strings.Repeat(" says", 60)}, turn+1)
			row := chat(time.Duration(2*turn+i)*2*time.Second, "", said...)
			row.Request.Headers = []string{"content-type: application/json"}
			if header != "" {
				row.Order.SessionHint = name
				row.Order.SessionHeaders = []string{header + ": " + name}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// replicasOf returns the host that each row says that it went to, in one word.
func replicasOf(rows []traces.Row) string {
	var word string
	for _, row := range rows {
		word += strings.TrimPrefix(row.Trial.Replica, "http://")
	}
	return word
}

func TestRoutingDecidesWhereRequestsGo(t *testing.T) {
	shares := map[string]float64{}
	for routing, want := range map[string]string{"": "ababab", "session": "ababab", "round-robin": "abcabc"} {
		s, network := onFleet(routing)
		rows := s.succeed(t, twoSessions("")...)
		check(t, "the replicas with "+routing, replicasOf(rows), want)
		for name, replica := range network {
			check(t, "the requests that reached "+name, len(replica.measured()), strings.Count(want, name))
			check(t, name+" had a preflight", len(replica.received) > len(replica.measured()), true)
		}
		shares[routing] = cachedShare(rows)
	}
	if shares["session"] < 0.5 || shares["round-robin"] > 0.2 {
		t.Errorf("the cached shares are %v, want over 0.5 by session and under 0.2 in turn", shares)
	}
}

func TestLeastLoadedAvoidsABusyReplica(t *testing.T) {
	s, network := onFleet("least-loaded")
	network["a"].firstToken = func(int) time.Duration { return time.Minute }
	check(t, "the replicas", replicasOf(s.succeed(t, twoSessions("")...)), "abcbcb")
}

func TestAFleetIsRefusedForAnyOfItsReplicas(t *testing.T) {
	for want, spoil := range map[string]func(*imitation){
		"its replica at http://c: unreachable":       func(e *imitation) { e.dead = true },
		"http://a has vllm, and http://c has sglang": func(e *imitation) { e.quirks = documented["sglang"] },
		"http://a has served, and http://c has other": func(e *imitation) {
			e.pages = map[string]string{"/v1/models": `{"data":[{"id":"other","owned_by":"vllm"}]}`}
		},
	} {
		s, network := onFleet("")
		spoil(network["c"])
		s.play(t, twoSessions("")...)
		s.says(t, want)
		check(t, "the measured requests", len(network["a"].measured()), 0)
	}
}

func TestAReplicaThatDiesEndsTheTrial(t *testing.T) {
	s, network := onFleet("round-robin")
	s.meanwhile = func(func()) {
		time.Sleep(3 * time.Second)
		network["c"].mu.Lock()
		defer network["c"].mu.Unlock()
		network["c"].dead = true
	}
	s.play(t, twoSessions("")...)
	check(t, "the status", s.results[0].Status, traces.Crashed)
	check(t, "the reason", s.results[0].Reason, "it stopped answering; the replica at http://c is gone")
}

func TestAnotherRoutingIsNotResumed(t *testing.T) {
	s, _ := onFleet("session")
	s.succeed(t, twoSessions("")...)
	s.plan.Resume = true
	s.plan.Targets[0].Routing = "round-robin"
	s.play(t, twoSessions("")...)
	s.says(t, "--routing")
}

// valuesOf returns a header's values in the requests that an engine measured. They are shown as letters, in the order
// in which they first came, and a request without the header is a dash.
func valuesOf(e *imitation, header string) string {
	var seen []string
	var word []byte
	for _, r := range e.measured() {
		value := r.Header.Get(header)
		if value == "" {
			word = append(word, '-')
			continue
		}
		if !slices.Contains(seen, value) {
			seen = append(seen, value)
		}
		word = append(word, byte('a'+slices.Index(seen, value)))
	}
	return string(word)
}

func TestASessionIsNamedInTheHeaderThatItCameIn(t *testing.T) {
	unrecorded := twoSessions("x-user-id")
	generated := twoSessions("")
	for i := range unrecorded {
		unrecorded[i].Order.SessionHeaders = nil
		generated[i].Request.Headers = nil
		generated[i].Order.Session = fmt.Sprint(i % 2)
	}
	for _, test := range []struct {
		name, chosen string
		rows         []traces.Row
		// These are the values of X-User-Id and X-Session-Id, as valuesOf shows them.
		wantUser, wantSession string
	}{
		{"recorded", "", twoSessions("x-user-id"), "ababab", "------"},
		{"named, but the trace does not say where", "", unrecorded, "------", "ababab"},
		{"generated", "", generated, "------", "ababab"},
		{"not named by its client", "", twoSessions(""), "------", "------"},
		{"named by its API key", "", twoSessions("authorization"), "------", "ababab"},
		{"a chosen header", "X-User-Id", twoSessions(""), "ababab", "------"},
		{"a chosen header beside the recorded one", "X-User-Id", twoSessions("x-session-id"), "ababab", "ababab"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := on("vllm", Options{})
			s.plan.Targets = []Target{{Name: "t", URL: "http://engine", SessionHeader: test.chosen}}
			s.succeed(t, test.rows...)
			check(t, "X-User-Id", valuesOf(s.engine, "X-User-Id"), test.wantUser)
			check(t, "X-Session-Id", valuesOf(s.engine, "X-Session-Id"), test.wantSession)
			check(t, "Authorization", valuesOf(s.engine, "Authorization"), "------")
		})
	}
}

func TestEachCloneInEachTrialHasANameOfItsOwn(t *testing.T) {
	s := on("vllm", Options{Loads: []float64{2}})
	s.plan.Rounds = 2
	s.succeed(t, twoSessions("x-user-id")...)
	turns := map[string]int{}
	for _, r := range s.engine.measured() {
		turns[r.Header.Get("X-User-Id")]++
	}
	check(t, "the names", len(turns), 8)
	check(t, "the turns under a recorded name", turns["ann"]+turns["bob"], 0)
	for name, count := range turns {
		check(t, "the turns of "+name, count, 3)
	}
}

func TestTheUsersHeadersAreSentAndNeverStored(t *testing.T) {
	const secret = "plain words"
	s := on("vllm", Options{KeepText: true})
	// The engine refuses the trace's requests, and quotes their Authorization header.
	s.engine.refuses = func(body gjson.Result) string {
		if !strings.Contains(body.Raw, marker) {
			return ""
		}
		return refusing("vendor")(body)
	}
	s.plan.Targets = []Target{{
		Name: "t", URL: "http://engine", APIKey: apiKey,
		Headers: []string{"Authorization: " + secret, "X-Team: red", "x-team:blue", "Host: gateway"},
	}}
	rows := s.play(t, chat(0, "", "hello"), chat(time.Second, `"vendor":1,`, "hello"))
	for _, r := range s.engine.received {
		got := []string{r.Header.Get("Authorization"), strings.Join(r.Header.Values("X-Team"), ","), r.Host}
		check(t, "the headers", got, []string{secret, "blue", "gateway"})
	}
	check(t, "the error is stored", strings.Contains(rows[1].Reply.Error, "unknown field vendor"), true)
	stored := fmt.Sprintf("%+v %+v %s", rows, s.results, s.warnings)
	manifests, err := fs.Glob(os.DirFS(s.run()), "manifests/*")
	testenv.Check(t, err)
	stored += string(testenv.Read(t, s.run()+"/"+manifests[0]))
	for _, value := range []string{"words", "blue"} {
		check(t, value+" is stored", strings.Contains(stored, value), false)
	}
}

func TestMistakesInAFleetAreNamedWithoutTheirValues(t *testing.T) {
	const two = "http://a,http://b"
	for want, target := range map[string]Target{
		"not an http or https URL":        {URL: "http://a,ftp://SECRET"},
		"lacks its http://":               {URL: "http://a/v1,b:8000/SECRET"},
		"has http://a twice":              {URL: "http://a,http://a/v1"},
		"--routing must be":               {URL: two, Routing: "random"},
		"--routing chooses among":         {URL: "http://a?list=1,2", Routing: "session"},
		"its --metrics-url is not":        {URL: two, MetricsURLs: []string{"SECRET"}},
		"as 'Name: value'":                {URL: two, Headers: []string{"Bearer SECRET"}},
		"has no value":                    {URL: two, Headers: []string{"SECRET: "}},
		"holds a line break":              {URL: two, Headers: []string{"A: SECRET\nB: c"}},
		"cannot set content-length":       {URL: two, Headers: []string{"content-length: SECRET"}},
		"takes only the name of a header": {URL: two, SessionHeader: "X-User: SECRET"},
		"every session the same":          {URL: two, SessionHeader: "a", Headers: []string{"A: SECRET"}},
	} {
		target.Name = "t"
		got := fmt.Sprint((&Plan{Targets: []Target{target}}).Check())
		if !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("got %q, want %q and no value", got, want)
		}
	}
}
