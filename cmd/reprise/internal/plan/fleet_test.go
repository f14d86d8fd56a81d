package plan

import (
	"fmt"
	"strings"
	"testing"
)

const fleetPlan = oneWorkload + `
targets:
  - name: fleet
    url: [http://a, http://b]
    routing: "{policy}"
    vary: {policy: [session, least-loaded]}
  - name: router
    url: http://router
    metrics-url: [http://a/metrics, http://b/metrics]
    session-header: X-User-Id
    from-env: [TEAM_TOKEN]
    header:
      - "X-Token: {TEAM_TOKEN}"
      - X-Team: blue
`

func TestAPlanDescribesFleetsAndRouters(t *testing.T) {
	t.Setenv("TEAM_TOKEN", "from the environment")
	targets := mustRead(t, fleetPlan, parseFlags(t, "")).Targets
	fleet, router := targets[1], targets[2]
	wantEqual(t, "the fleet", []string{fleet.Name, fleet.URL, fleet.Routing},
		[]string{"fleet-policy-least-loaded", "http://a,http://b", "least-loaded"})
	wantEqual(t, "the workers", router.MetricsURLs, []string{"http://a/metrics", "http://b/metrics"})
	wantEqual(t, "the session's header", router.SessionHeader, "X-User-Id")
	wantEqual(t, "the headers", router.Headers, []string{"X-Token: from the environment", "X-Team: blue"})
}

func TestFlagsReachTheFleetsAndRoutersThatTheyName(t *testing.T) {
	t.Setenv("TEAM_TOKEN", "t")
	flags := parseFlags(t, "")
	flags.Targets.Routings = []string{"round-robin"}
	flags.Targets.Headers = []string{"fleet=X-Team: red", "X-All: a=b"}
	flags.Targets.MetricsURLs = []string{"router=http://c"}
	targets := mustRead(t, fleetPlan, flags).Targets
	fleet, router := targets[0], targets[2]
	wantEqual(t, "the routing", []string{fleet.Routing, router.Routing}, []string{"round-robin", ""})
	wantEqual(t, "the fleet's headers", fleet.Headers, []string{"X-All: a=b", "X-Team: red"})
	wantEqual(t, "the router's headers", router.Headers, []string{"X-Token: t", "X-Team: blue", "X-All: a=b"})
	wantEqual(t, "the workers", [][]string{fleet.MetricsURLs, router.MetricsURLs}, [][]string{nil, {"http://c"}})

	flags.Targets.MetricsURLs = []string{"http://c"}
	_, err := Read(writePlan(t, fleetPlan), flags)
	wantEqual(t, "metrics of no named target are refused", strings.Contains(fmt.Sprint(err), "as NAME=URL"), true)
}

func TestAVariedHeaderStaysOutOfTheTargetsNames(t *testing.T) {
	text := oneWorkload + `targets: [{name: t, url: "http://a", header: "X-Team: {team}", vary: {team: [red, blue]}}]`
	target := mustRead(t, text, parseFlags(t, "")).Targets[1]
	wantEqual(t, "the name", target.Name, "t-team-no2")
	wantEqual(t, "the headers", target.Headers, []string{"X-Team: blue"})
}
