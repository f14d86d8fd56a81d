package report

import (
	"testing"

	"github.com/reprise/reprise/analyze"
)

func TestAFleetHasARowForEachReplica(t *testing.T) {
	s := fullSummary()
	s.Fleet = &analyze.Fleet{
		Routing: "session", Imbalance: new(1.5), TokenImbalance: new(1.25),
		Replicas: []analyze.FleetReplica{
			{
				Name: "a", Requests: count(30), Failed: count(2), InputTokens: count(500), CachedShare: new(0.61),
				PrefixHitShare: new(0.7), TTFT: distribution(140, ms), PeakQueued: new(4.0),
			},
			{Name: "b", Requests: count(10), Failed: count(0), InputTokens: count(300), PrefixHitShare: new(0.22)},
		},
	}
	got := markdown(t, viewOfSummary(s))
	wantTable(t, got, "| replica | requests | failed | input tokens | cache hits | TTFT p99 | peak queue |",
		"| a | 30 | 2 | 500 | 61.0% | 143 ms | 4 |",
		"| b | 10 | 0 | 300 | 22.0% | "+unknown+" | "+unknown+" |")
	wantText(t, got, "Routing: session.", "1.50 times the mean in requests, and 1.25 times the mean in input")
}
