package findings

import (
	"fmt"

	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:        "heavy_head",
		title:     "The output head takes a large share of each step",
		advice:    "Use a checkpoint whose output head (lm_head) is quantized too, and check its answers.",
		price:     priceHeavyHead,
		busy:      true,
		metOnReal: true,
	})
}

// priceHeavyHead counts a head that was left unquantized. In 4 bits it would read a quarter as much.
func priceHeavyHead(j *judge) Finding {
	const minShare = 0.1
	isUnquantized := func(step stepOnGPU) bool { return !step.anatomyOf().Quantized[model.Head] }
	took := j.sumOnWorstGPU(only(isUnquantized, timeIn(model.Head)))
	share := j.shareOfWork(took)
	if took.steps < MinSteps || share < minShare {
		return Finding{}
	}
	f := took.finding(fmt.Sprintf(
		"The output head is not quantized. It took %s in %d steps, which is %.0f%% of the working time. "+
			"The cost is the time that 4-bit weights would save over 16-bit weights.",
		formatDuration(took.cost), took.steps, 100*share))
	f.At = j.startOfRole(took, model.Head)
	f.Cost = took.cost * 3 / 4
	return f
}
