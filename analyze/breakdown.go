package analyze

import (
	"iter"
	"time"

	"github.com/reprise/reprise/analyze/internal/explain"
	"github.com/reprise/reprise/analyze/internal/explain/join"
)

// RequestLatency says what one request waited for.
type RequestLatency struct {
	// ID is that of the request's row.
	ID string `json:"id"`
	// Simulated is that of the diagnosis.
	Simulated bool `json:"simulated"`
	// Predicted is that of the diagnosis.
	Predicted bool `json:"predicted"`
	// At is when the request was sent: on the profile's clock, or without a profile from the first request.
	At time.Duration `json:"at_ns"`
	// Membership says how well the request's steps are known: exact, inferred or unknown.
	Membership string `json:"membership"`
	// Replica indexes [Parallel.Replicas]: it is the one that served the request. It is nil if the profile has only
	// one, or if the profile leaves it in doubt.
	Replica *int `json:"replica,omitempty"`
	// EndToEnd runs from the sending to the end of the reply.
	EndToEnd time.Duration `json:"e2e_ns"`
	// Parts sums to EndToEnd. It joins the parts of TTFT and Decode, and counts the time after the last token
	// as delivery.
	Parts Parts `json:"parts"`
	// TTFT runs from the sending to the first token.
	TTFT Breakdown `json:"ttft"`
	// Decode runs from the first token to the last.
	Decode Breakdown `json:"decode"`
	// OutputTokens counts the reply's tokens, or its chunks if the engine gave no count.
	OutputTokens int64 `json:"output_tokens"`
	// GPUShare is the request's part of its steps' time, by tokens. It is nil if they are not known.
	GPUShare *time.Duration `json:"gpu_share_ns"`
}

// Breakdown divides a time as the request experienced it: a request bears the whole of each step.
type Breakdown struct {
	Total time.Duration `json:"total_ns"`
	// Parts divides Total by what the request waited for.
	Parts Parts `json:"parts"`
	// Owners divides Total by what owned the GPU meanwhile. It is nil without a profile. Its keys are the
	// ledger's buckets, sync_points, graph_splits, pipeline_drained, uneven_stages and outside_steps.
	Owners map[string]time.Duration `json:"owners"`
}

// Parts divides a time by what a request waited for.
type Parts struct {
	// BeforeFirstStep is the time in transit and in the queue.
	BeforeFirstStep time.Duration `json:"before_first_step"`
	// BehindPrefill is the time in steps that prefilled other requests' prompts.
	BehindPrefill time.Duration `json:"behind_prefill"`
	// OwnPrefill is the time in steps that prefilled the request's own prompt.
	OwnPrefill time.Duration `json:"own_prefill"`
	// DecodeSteps is the time in steps that only decoded.
	DecodeSteps time.Duration `json:"decode_steps"`
	// Delivery is the time from the end of a step until its token reached the client.
	Delivery time.Duration `json:"delivery"`
	// Unexplained is the time for which a run without a profile shows no cause.
	Unexplained time.Duration `json:"unexplained"`
}

// All yields each part with its name in JSON, in the order of the fields.
func (p Parts) All() iter.Seq2[string, time.Duration] {
	return func(yield func(string, time.Duration) bool) {
		for part, ns := range p.indexed() {
			if !yield(join.Part(part).String(), ns) {
				return
			}
		}
	}
}

// indexed returns the parts by [join.Part].
func (p Parts) indexed() [join.Parts]time.Duration {
	return [...]time.Duration{
		join.BeforeFirstStep: p.BeforeFirstStep,
		join.BehindPrefill:   p.BehindPrefill,
		join.OwnPrefill:      p.OwnPrefill,
		join.DecodeSteps:     p.DecodeSteps,
		join.Delivery:        p.Delivery,
		join.Unexplained:     p.Unexplained,
	}
}

// namedParts is the reverse of [Parts.indexed].
func namedParts(indexed [join.Parts]time.Duration) Parts {
	return Parts{
		BeforeFirstStep: indexed[join.BeforeFirstStep],
		BehindPrefill:   indexed[join.BehindPrefill],
		OwnPrefill:      indexed[join.OwnPrefill],
		DecodeSteps:     indexed[join.DecodeSteps],
		Delivery:        indexed[join.Delivery],
		Unexplained:     indexed[join.Unexplained],
	}
}

func describeRequestLatency(e explain.Explanation, simulated bool) RequestLatency {
	endToEnd := time.Duration(e.Request.End - e.Request.Sent)
	parts := e.TTFT.Parts
	for part, ns := range e.Decode.Parts {
		parts[part] += ns
	}
	parts[join.Delivery] += endToEnd - e.TTFT.Total - e.Decode.Total
	return RequestLatency{
		ID:           e.Request.ID,
		Simulated:    simulated,
		At:           e.Sent,
		Membership:   e.Membership,
		Replica:      e.Replica,
		EndToEnd:     endToEnd,
		Parts:        namedParts(parts),
		TTFT:         Breakdown{e.TTFT.Total, namedParts(e.TTFT.Parts), e.TTFT.Owners},
		Decode:       Breakdown{e.Decode.Total, namedParts(e.Decode.Parts), e.Decode.Owners},
		OutputTokens: e.Request.Output,
		GPUShare:     e.GPUShare,
	}
}
