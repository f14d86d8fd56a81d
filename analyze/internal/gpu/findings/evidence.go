package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
)

// costliestSite returns details that name the sync site of a kind that cost a GPU most.
func costliestSite(kind ledger.SiteKind) func(*judge, *account.GPU) string {
	return func(j *judge, gpu *account.GPU) string {
		var most int64
		sentence := ""
		for site, cost := range gpu.SiteCosts {
			if j.Ledger.Sites[site].Kind == kind && cost > most {
				most = cost
				sentence = " The costliest site is " + j.Sites[site] + "."
			}
		}
		return sentence
	}
}

// describeSplits says how many splits of a place each step has, and which costs most. It is empty for none.
func (j *judge) describeSplits(place steps.Place) string {
	splits := account.SumSplits(j.Ledger, j.GPUs, j.Counted, place)
	if splits.Count == 0 {
		return ""
	}
	costliest := splits.Sites[0]
	return fmt.Sprintf(" Splits of this kind per step: %.3g. The costliest is between %s and %s.",
		splits.PerStep, cmp.Or(costliest.Before, "a graph"), cmp.Or(costliest.After, "a graph"))
}

// describeWorkOnCPU says what the engine's log shows to run on the CPU, or how to get such a log.
func (j *judge) describeWorkOnCPU() string {
	if j.Log == nil {
		return " To see which operations run on the CPU, start the engine with GGML_SCHED_DEBUG=2 and -v, " +
			"and give its log to --log."
	}
	text := ""
	if j.Log.PartlyOffloaded() {
		text += fmt.Sprintf(" Only %d of %d layers are on a GPU.", j.Log.Offloaded, j.Log.Layers)
	}
	if len(j.Log.CPUOps) > 0 {
		text += " Operations on the CPU: " + listMostFrequent(j.Log.CPUOps) + "."
	}
	return text
}

// listMostFrequent lists the most frequent operations with their counts.
func listMostFrequent(counts map[string]int) string {
	const maxListed = 6
	ops := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var listed []string
	for _, op := range ops[:min(maxListed, len(ops))] {
		listed = append(listed, fmt.Sprintf("%s ×%d", op, counts[op]))
	}
	return strings.Join(listed, ", ")
}
