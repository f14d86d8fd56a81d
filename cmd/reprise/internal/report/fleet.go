package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// replicaColumn is one figure of each replica. Its text is unknown for a replica without it.
type replicaColumn struct {
	header string
	text   func(*analyze.FleetReplica) string
}

var replicaColumns = []replicaColumn{
	{"requests", func(r *analyze.FleetReplica) string { return optional(r.Requests, human.Count) }},
	{"failed", func(r *analyze.FleetReplica) string { return optional(r.Failed, human.Count) }},
	{"input tokens", func(r *analyze.FleetReplica) string { return optional(r.InputTokens, human.Count) }},
	{"cache queries", cacheQueriesOf},
	{"cache hits", cacheHitsOf},
	{"TTFT p99", tailTTFTOf},
	{"peak queue", func(r *analyze.FleetReplica) string { return optional(r.PeakQueued, wholeNumber) }},
}

func wholeNumber(value float64) string { return human.Count(int64(value)) }

// cacheQueriesOf stands in for the input tokens where a router chose the replicas.
func cacheQueriesOf(r *analyze.FleetReplica) string {
	if r.Requests != nil {
		return unknown
	}
	return optional(r.PrefixQueries, wholeNumber)
}

// cacheHitsOf goes by a replica's replies, or failing that by its metrics.
func cacheHitsOf(r *analyze.FleetReplica) string {
	if r.CachedShare != nil {
		return percent(*r.CachedShare)
	}
	return optional(r.PrefixHitShare, percent)
}

func tailTTFTOf(r *analyze.FleetReplica) string {
	if r.TTFT == nil {
		return unknown
	}
	return nanoseconds(r.TTFT.P99)
}

// addFleet adds a row for each replica under a heading, unless the fleet is nil. It leaves out a figure that none has.
func addFleet(p *page.Page, heading string, fleet *analyze.Fleet) {
	if fleet == nil {
		return
	}
	table := page.NewTable(page.Left("replica"))
	var shown []replicaColumn
	for _, column := range replicaColumns {
		if slices.ContainsFunc(
			fleet.Replicas,
			func(r analyze.FleetReplica) bool { return column.text(&r) != unknown },
		) {
			shown = append(shown, column)
			table.AddColumns(page.Right(column.header))
		}
	}
	for i := range fleet.Replicas {
		replica := &fleet.Replicas[i]
		var cells []string
		for _, column := range shown {
			cells = append(cells, column.text(replica))
		}
		table.Add(replica.Name, cells...)
	}
	p.Heading(heading)
	p.Table(table)
	p.Paragraph(balanceText(fleet))
}

// balanceText says who divided a fleet's work, and how evenly.
func balanceText(fleet *analyze.Fleet) string {
	var sentences, excesses []string
	if fleet.Routing != "" {
		sentences = append(sentences, "Routing: "+fleet.Routing+".")
	} else if fleet.Replicas[0].Requests == nil {
		sentences = append(sentences, "These figures are from the workers' metrics, so they include any other clients.")
	}
	if fleet.Imbalance != nil {
		excesses = append(excesses, fmt.Sprintf("%.2f times the mean in requests", *fleet.Imbalance))
	}
	if fleet.TokenImbalance != nil {
		excesses = append(excesses, fmt.Sprintf("%.2f times the mean in input", *fleet.TokenImbalance))
	}
	if len(excesses) > 0 {
		sentences = append(sentences, "Imbalance: the busiest replica had "+strings.Join(excesses, ", and ")+".")
	}
	return strings.Join(sentences, " ")
}

// addFleets adds the replicas of each run that has several.
func (v *comparisonView) addFleets(runs []analyze.RunSummary) {
	for i := range runs {
		heading := "The replicas of " + runs[i].Name
		if runs[i].Trial != "" {
			heading += ", in " + runs[i].Trial
		}
		addFleet(v.page, heading, runs[i].Fleet)
	}
}
