package findings

import (
	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:    "slow_products",
		title: "Matrix multiplications are far from the hardware's limit",
		advice: "Test a newer build of the engine, or another weight format. " +
			"Either may have kernels that are better tuned for this GPU and these matrix shapes.",
		price: priceSlowProducts,
		busy:  true,
	})
}

// priceSlowProducts adds up the parts of the layers that are far above their floors.
func priceSlowProducts(j *judge) Finding {
	f := j.priceAboveFloor(model.MLP, "The MLP")
	projections := j.priceAboveFloor(model.AttentionProjections, "The attention projections")
	switch {
	case f.Cost == 0:
		return projections
	case projections.Cost > 0:
		f.Cost += projections.Cost
		f.Evidence += " " + projections.Evidence
	}
	if j.Limits.Model.Experts > 0 {
		f.Evidence += " The floor assumes that tokens choose their experts at random, which reads the most weights."
	}
	return f
}
