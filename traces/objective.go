package traces

import (
	"encoding/json"
	"errors"
	"time"
)

// Latency names one of the latencies that an SLO can limit.
type Latency string

// The latencies.
const (
	LatencyTTFT     Latency = "ttft"
	LatencyTPOT     Latency = "tpot"
	LatencyEndToEnd Latency = "e2e"
)

// PercentileLimit is a limit on a percentile of one latency, such as a p99 TTFT of 500 ms.
type PercentileLimit struct {
	// Latency is what is limited.
	Latency Latency `json:"latency"`
	// Percent is the percentile, above 0 and below 100.
	Percent float64 `json:"percent"`
	// Limit is the most that the percentile may be.
	Limit time.Duration `json:"limit_ns"`
}

// Objective is a whole SLO, as a load must meet it. The zero value has no limits.
type Objective struct {
	// SLO has the limits that one request must meet together.
	SLO SLO
	// Share is the share of the requests, up to 1, that must meet those.
	Share float64
	// Percentiles has further limits, each of which must hold by itself.
	Percentiles []PercentileLimit
}

// storedObjective is an [Objective] as a manifest has it.
type storedObjective struct {
	TTFT        time.Duration     `json:"ttft_ns,omitzero"`
	TPOT        time.Duration     `json:"tpot_ns,omitzero"`
	EndToEnd    time.Duration     `json:"e2e_ns,omitzero"`
	Share       float64           `json:"share"`
	Percentiles []PercentileLimit `json:"percentiles,omitempty"`
}

// MarshalJSON writes the limits as ttft_ns, tpot_ns and e2e_ns, beside share and percentiles.
func (o Objective) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedObjective{
		TTFT:        o.SLO.TTFT,
		TPOT:        o.SLO.TPOT,
		EndToEnd:    o.SLO.EndToEnd,
		Share:       o.Share,
		Percentiles: o.Percentiles,
	})
}

// UnmarshalJSON reads what [Objective.MarshalJSON] writes.
func (o *Objective) UnmarshalJSON(data []byte) error {
	var stored storedObjective
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	o.SLO = SLO{TTFT: stored.TTFT, TPOT: stored.TPOT, EndToEnd: stored.EndToEnd}
	o.Share = stored.Share
	o.Percentiles = stored.Percentiles
	return nil
}

// IsZero reports whether the objective has no limits.
func (o Objective) IsZero() bool {
	return o.SLO == SLO{} && len(o.Percentiles) == 0
}

// PerRequest returns the limits within which a request counts as goodput. A latency that has only percentiles gets the
// loosest of their limits.
func (o Objective) PerRequest() SLO {
	slo := o.SLO
	for _, p := range o.Percentiles {
		limit := slo.Limit(p.Latency)
		if limit != nil && *o.SLO.Limit(p.Latency) == 0 {
			*limit = max(*limit, p.Limit)
		}
	}
	return slo
}

// Limit returns the field that limits a latency, or nil if there is no such latency.
func (s *SLO) Limit(latency Latency) *time.Duration {
	switch latency {
	case LatencyTTFT:
		return &s.TTFT
	case LatencyTPOT:
		return &s.TPOT
	case LatencyEndToEnd:
		return &s.EndToEnd
	default:
		return nil
	}
}

// Check returns an error if a percentile's limit makes no sense.
func (o Objective) Check() error {
	for _, p := range o.Percentiles {
		isPercentile := p.Percent > 0 && p.Percent < 100
		if o.SLO.Limit(p.Latency) == nil || !isPercentile || p.Limit <= 0 {
			return errors.New(
				"--slo takes a percentile of ttft, tpot or e2e, and a time above zero, as in ttft.p99=500ms",
			)
		}
	}
	return nil
}
