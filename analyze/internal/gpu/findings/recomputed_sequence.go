package findings

import (
	"fmt"
	"slices"
)

func init() {
	register(&rule{
		id:     "recomputed_sequence",
		title:  "Each step recomputes the whole sequence",
		advice: "Keep a KV cache between steps, as use_cache=True does, and give the model only the new token.",
		price:  priceRecomputedSequence,
		busy:   true,
	})
}

// priceRecomputedSequence looks for steps in a row that each have the same few tokens more than the one before.
// A batch cannot grow like that, since a request brings its whole prompt.
func priceRecomputedSequence(j *judge) Finding {
	const minRun, minTokensPerNewOne = 4, 8
	var worst tally
	for _, gpu := range j.GPUs {
		t := tally{gpu: gpu}
		all := slices.Collect(j.stepsOf(gpu))
		growth := func(i int) int64 { return all[i].Tokens - all[i-1].Tokens }
		for first, end := 1, 1; first < len(all); first = end {
			for end < len(all) && growth(end) == growth(first) {
				end++
			}
			added := growth(first)
			if end-first < minRun || added <= 0 || all[first].Tokens < minTokensPerNewOne*added || all[first].Labelled {
				continue
			}
			for _, step := range all[first:end] {
				t.add(step.use.Computing*(step.Tokens-added)/step.Tokens, step.use.Start)
			}
		}
		if t.cost > worst.cost {
			worst = t
		}
	}
	return worst.finding(fmt.Sprintf("%d steps each recomputed all the tokens of the previous step, "+
		"plus one new token per sequence. The cost is the time spent on the old tokens.", worst.steps))
}
