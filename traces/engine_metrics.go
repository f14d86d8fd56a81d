package traces

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/reprise/reprise/internal/layout"
)

// EngineSample is one reading of an engine's Prometheus metrics. A series that
// the engine does not have is nil.
type EngineSample struct {
	At time.Time `json:"at"`
	// Queued and Running count requests, and KVUse is a share of the KV cache.
	Queued  *float64 `json:"queued,omitempty"`
	Running *float64 `json:"running,omitempty"`
	KVUse   *float64 `json:"kv_use,omitempty"`
	// These count from the start of the engine. Hits and queries have one unit,
	// usually tokens.
	PrefixHits    *float64 `json:"prefix_hits,omitempty"`
	PrefixQueries *float64 `json:"prefix_queries,omitempty"`
	Preemptions   *float64 `json:"preemptions,omitempty"`
	// PrefixHitRate is the engine's own figure, over a time of its choosing.
	PrefixHitRate *float64 `json:"prefix_hit_rate,omitempty"`
}

// EngineSamples returns the readings that one of the trace's writers stored, if any.
func (t *Trace) EngineSamples(writer string) ([]EngineSample, error) {
	path := t.dir.Metrics(writer)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, layout.IgnoreMissing(err)
	}
	var samples []EngineSample
	whole := text[:bytes.LastIndexByte(text, '\n')+1] // a kill may have cut the last line
	for line := range bytes.Lines(whole) {
		var sample EngineSample
		if err := json.Unmarshal(line, &sample); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(samples)+1, err)
		}
		samples = append(samples, sample)
	}
	return samples, nil
}
