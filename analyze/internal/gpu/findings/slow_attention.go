package findings

import (
	"github.com/reprise/reprise/internal/model"
)

func init() {
	register(&rule{
		id:     "slow_attention",
		title:  "Attention is far from the hardware's limit",
		advice: "Test another attention kernel, such as FlashAttention or FlashInfer.",
		price:  func(j *judge) Finding { return j.priceAboveFloor(model.Attention, "Attention") },
		busy:   true,
	})
}
