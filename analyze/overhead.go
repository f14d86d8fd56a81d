package analyze

import (
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

// Overhead says how much a profiler slowed the requests of a profiled round.
type Overhead struct {
	// Requests counts the profiled requests that a measured round has too.
	Requests int64 `json:"requests"`
	// TTFT and TPOT are the medians of those requests' ratios, profiled over measured. Each is nil if no
	// request has one.
	TTFT *float64 `json:"ttft_ratio"`
	TPOT *float64 `json:"tpot_ratio"`
}

// ProfilerOverhead sets the profiled round of one trial against its measured rounds. It returns nil unless
// the trace is a single trial that has both.
func ProfilerOverhead(trial *traces.Trace) (*Overhead, error) {
	isProfiled := func(m traces.Manifest) bool { return m.Profile != nil }
	if !slices.ContainsFunc(trial.Manifests(), isProfiled) || len(trial.Trials()) > 1 {
		return nil, nil
	}
	type latency struct{ ttft, tpot time.Duration }
	measured := map[compare.Key][]latency{}
	profiled := map[compare.Key]latency{}
	scan := traces.Scan[struct{}]{WithoutLists: true}
	for scanned, err := range scan.Rows(trial) {
		if err != nil {
			return nil, err
		}
		row := scanned.Row
		if !row.Succeeded() {
			continue
		}
		key := compare.KeyOf(row).AnyRound()
		own := latency{row.TTFT().Value, row.TPOT().Value}
		if row.Trial.Phase == traces.PhaseProfiled {
			profiled[key] = own
		} else if summary.IsMeasured(row) {
			measured[key] = append(measured[key], own)
		}
	}
	var requests int64
	var ttft, tpot ratios
	for key, own := range profiled {
		if len(measured[key]) > 0 {
			requests++
		}
		for _, other := range measured[key] {
			ttft.add(own.ttft, other.ttft)
			tpot.add(own.tpot, other.tpot)
		}
	}
	if len(ttft) == 0 {
		return nil, nil
	}
	return &Overhead{Requests: requests, TTFT: ttft.median(), TPOT: tpot.median()}, nil
}

// ratios collects profiled times over measured ones.
type ratios []float64

// add takes a pair of times, if both are known.
func (r *ratios) add(profiled, measured time.Duration) {
	if profiled > 0 && measured > 0 {
		*r = append(*r, float64(profiled)/float64(measured))
	}
}

// median returns nil if there are no ratios.
func (r ratios) median() *float64 {
	if len(r) == 0 {
		return nil
	}
	return new(percentile.Of(r, 50))
}
