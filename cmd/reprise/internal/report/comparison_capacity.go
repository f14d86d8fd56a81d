package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
)

// addPlanVerdict adds the answer for several trials. Under an SLO that is who sustains more load, since being quicker
// at light loads says nothing of that.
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
			v.page.Lead(prefix + capacityVerdict(capacities) + costVerdict(capacities, v.Runs) + pairingCaveat(v.Runs))
		}
		for _, capacity := range capacities {
			if len(capacities) > 1 {
				v.page.Bullet(capacityText(capacity))
			} else {
				v.page.Lead(prefix + capacityText(capacity))
			}
		}
		v.addSLO(capacities)
	}
	if len(v.Setups) > 1 {
		v.page.Paragraph("Leaving the SLO aside: " + planVerdict(v.Comparison))
	}
}

// addSLO says what the runs of a workload were held to: once if that is the same for all, and otherwise for each.
func (v *comparisonView) addSLO(capacities []analyze.Capacity) {
	differs := slices.ContainsFunc(capacities, func(c analyze.Capacity) bool { return c.SLO != capacities[0].SLO })
	if !differs && capacities[0].SLO != "" {
		v.page.Paragraph("The SLO is " + capacities[0].SLO + ".")
		return
	}
	for _, c := range capacities {
		if c.SLO != "" {
			v.page.Paragraph("The SLO of " + c.Name + " is " + c.SLO + ".")
		}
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
		return winnerByCapacity(ranked[i], runnerUp(ranked[i], ranked[i+1:]))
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
	case !slices.ContainsFunc(capacities, reachedItsLimit):
		return fmt.Sprintf("No winner: every run sustained the highest load that it was given, %s. Try higher loads.",
			listed(loads))
	default:
		return fmt.Sprintf("No clear difference in the load that is sustained within the SLO: %s.", listed(loads))
	}
}

// runnerUp returns the first of the other runs that failed at or below the winner's load. One that did not was ruled
// out by its answers.
func runnerUp(winner analyze.Capacity, others []analyze.Capacity) analyze.Capacity {
	for _, c := range others {
		if c.Ceiling > 0 && c.Ceiling <= winner.Level {
			return c
		}
	}
	return others[0]
}

// reachedItsLimit reports whether a run was given a load that it did not sustain.
func reachedItsLimit(c analyze.Capacity) bool { return c.Missed != "" }

// winnerByCapacity sets a winner against the next best. Each capacity lies anywhere below the load that clearly failed,
// so a coarse sweep gives a wide range.
func winnerByCapacity(winner, next analyze.Capacity) string {
	if next.Load == "" {
		return fmt.Sprintf("%s sustains more load within the SLO: %s, where %s sustains none of those tried.",
			winner.Name, winner.Load, next.Name)
	}
	least := ratioText(winner.Level / next.Ceiling)
	bounds := "over " + least
	if winner.Ceiling > 0 {
		bounds = "between " + least + " and " + ratioText(winner.Ceiling/next.Level)
	}
	return fmt.Sprintf("%s sustains %s times the load of %s within the SLO: %s against %s. "+
		"Only some loads were tried, so the true factor may be anywhere %s.",
		winner.Name, ratioText(winner.Level/next.Level), next.Name, winner.Load, next.Load, bounds)
}

// costVerdict gives the costs of sound answers at the sustained loads, the lowest first. The sentence begins with a
// space. It is empty without two such costs, and if they all follow only the load that was offered.
func costVerdict(capacities []analyze.Capacity, runs []analyze.RunSummary) string {
	unsound := namesOf(runs, isUnsound)
	priced := slices.DeleteFunc(slices.Clone(capacities), func(c analyze.Capacity) bool {
		return c.Cost == nil || slices.Contains(unsound, c.Name)
	})
	if len(priced) < 2 || !slices.ContainsFunc(priced, reachedItsLimit) {
		return ""
	}
	slices.SortStableFunc(priced, func(a, b analyze.Capacity) int { return cmp.Compare(*a.Cost, *b.Cost) })
	var costs []string
	for _, c := range priced {
		cost := human.Number(*c.Cost) + " on " + c.Name
		if !reachedItsLimit(c) {
			cost += " (a higher load may cost less)"
		}
		costs = append(costs, cost)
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
