package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
)

// addPlanVerdict adds the answer for several trials. Under an SLO that is who sustains more load, since being quicker at
// light loads says nothing of that.
func (v *comparisonView) addPlanVerdict() {
	workloads := capacitiesByWorkload(v.Capacities)
	if len(workloads) == 0 {
		v.page.Lead(planVerdict(v.Comparison))
		return
	}
	for _, capacities := range workloads {
		prefix := ""
		if len(workloads) > 1 {
			prefix = "On " + capacities[0].Workload + ": "
		}
		if len(capacities) > 1 {
			v.page.Lead(prefix + capacityVerdict(capacities) + costVerdict(capacities) + pairingCaveat(v.Runs))
		}
		for _, capacity := range capacities {
			if len(capacities) > 1 {
				v.page.Bullet(capacityText(capacity))
			} else {
				v.page.Lead(prefix + capacityText(capacity))
			}
		}
	}
	if len(v.Setups) > 1 {
		v.page.Paragraph("Trial by trial, whatever the SLO: " + planVerdict(v.Comparison))
	}
}

// capacitiesByWorkload groups capacities in the order in which their workloads first appear.
func capacitiesByWorkload(capacities []analyze.Capacity) [][]analyze.Capacity {
	var groups [][]analyze.Capacity
	for _, c := range capacities {
		i := slices.IndexFunc(groups, func(group []analyze.Capacity) bool { return group[0].Workload == c.Workload })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	return groups
}

// capacityVerdict says which of two or more runs sustains the most of a workload, and by how much.
func capacityVerdict(capacities []analyze.Capacity) string {
	ranked := slices.SortedStableFunc(slices.Values(capacities), func(a, b analyze.Capacity) int {
		return cmp.Compare(b.Level, a.Level)
	})
	best := ranked[0]
	if i := slices.IndexFunc(ranked, func(c analyze.Capacity) bool { return c.Winner }); i >= 0 {
		return winnerByCapacity(ranked[i], ranked[i+1])
	}
	var loads []string
	for _, c := range ranked {
		loads = append(loads, cmp.Or(c.Load, "no load")+" on "+c.Name)
	}
	switch {
	case best.Load == "":
		return "No winner: no run is shown to sustain any of the loads within the SLO."
	case best.Caveat != "":
		return fmt.Sprintf("No winner: the highest load within the SLO is %s, but %s.", listed(loads), best.Caveat)
	default:
		return fmt.Sprintf("No clear difference in the load that is sustained within the SLO: %s.", listed(loads))
	}
}

// winnerByCapacity sets a winner against the next best. Each capacity lies anywhere below the load that was missed, so
// a coarse sweep gives a wide range.
func winnerByCapacity(winner, next analyze.Capacity) string {
	if next.Load == "" {
		return fmt.Sprintf("%s sustains more load within the SLO: %s, where %s sustains none of those tried.",
			winner.Name, winner.Load, next.Name)
	}
	least := ratioText(winner.Level / next.MissedLevel)
	bounds := "over " + least
	if winner.Missed != "" && winner.Outcome != analyze.LoadUnproven {
		bounds = "between " + least + " and " + ratioText(winner.MissedLevel/next.Level)
	}
	return fmt.Sprintf("%s sustains %s times the load of %s within the SLO: %s against %s. "+
		"The loads that were tried put the true factor %s.",
		winner.Name, ratioText(winner.Level/next.Level), next.Name, winner.Load, next.Load, bounds)
}

// costVerdict gives the costs at the sustained loads, the lowest first. The sentence begins with a space, and is empty
// without two costs.
func costVerdict(capacities []analyze.Capacity) string {
	priced := slices.DeleteFunc(slices.Clone(capacities), func(c analyze.Capacity) bool { return c.Cost == nil })
	if len(priced) < 2 {
		return ""
	}
	slices.SortStableFunc(priced, func(a, b analyze.Capacity) int { return cmp.Compare(*a.Cost, *b.Cost) })
	var costs []string
	for _, c := range priced {
		costs = append(costs, human.Number(*c.Cost)+" on "+c.Name)
	}
	return " At those loads a million output tokens cost " + listed(costs) + "."
}

// capacityText gives one run's highest load, and why the next does not count.
func capacityText(c analyze.Capacity) string {
	var text string
	switch {
	case c.Load == "" && c.Outcome == analyze.LoadUnproven:
		text = c.Name + " is not shown to meet the SLO at any load."
	case c.Load == "":
		text = fmt.Sprintf("%s meets the SLO at no load, down to %s.", c.Name, c.Missed)
	case c.Missed == "":
		text = fmt.Sprintf("%s meets the SLO at every load, up to %s%s.", c.Name, c.Load, figuresAtCapacity(c))
	default:
		text = fmt.Sprintf("The highest load at which %s meets the SLO is %s%s.", c.Name, c.Load, figuresAtCapacity(c))
	}
	if c.Missed != "" {
		text += fmt.Sprintf(" At %s, %s.", c.Missed, c.Reason)
	}
	if c.Outcome == analyze.LoadUnproven {
		text += " A longer trial would tell: replay with --repeat."
	}
	return text
}

// figuresAtCapacity gives the throughput and the cost in brackets, after a space. It is empty without a throughput.
func figuresAtCapacity(c analyze.Capacity) string {
	if c.OutputTokensPerSecond == nil {
		return ""
	}
	text := human.Number(*c.OutputTokensPerSecond) + " output tokens/s"
	if c.Cost != nil {
		text += ", at " + human.Number(*c.Cost) + " a million"
	}
	return " (" + text + ")"
}
