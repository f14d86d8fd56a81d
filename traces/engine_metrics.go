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
	// At is when the reading was taken.
	At time.Time `json:"at"`
	// Queued counts the requests that wait to be scheduled.
	Queued *float64 `json:"queued,omitempty"`
	// Running counts the requests that are being served.
	Running *float64 `json:"running,omitempty"`
	// KVUse is the share of the KV cache that is in use, from 0 to 1.
	KVUse *float64 `json:"kv_use,omitempty"`
	// PrefixHits counts what was found in the prefix cache since the engine started, usually in tokens.
	PrefixHits *float64 `json:"prefix_hits,omitempty"`
	// PrefixQueries counts what was looked up in that cache, in the same unit.
	PrefixQueries *float64 `json:"prefix_queries,omitempty"`
	// Preemptions counts the times since the engine started that it put a running request aside.
	Preemptions *float64 `json:"preemptions,omitempty"`
	// PrefixHitRate is the engine's own hit rate, over a time of its choosing.
	PrefixHitRate *float64 `json:"prefix_hit_rate,omitempty"`
	// Drafts counts the drafts of speculation since the engine started, DraftTokens their tokens, and AcceptedTokens
	// those that the model accepted.
	Drafts         *float64 `json:"drafts,omitempty"`
	DraftTokens    *float64 `json:"draft_tokens,omitempty"`
	AcceptedTokens *float64 `json:"accepted_tokens,omitempty"`
	// AcceptanceRate and AcceptanceLength are the engine's own figures for speculation, over a time of its choosing.
	AcceptanceRate   *float64 `json:"acceptance_rate,omitempty"`
	AcceptanceLength *float64 `json:"acceptance_length,omitempty"`
}

// EngineSamples returns the readings that one of the trace's writers stored, if any.
func (t *Trace) EngineSamples(writer string) ([]EngineSample, error) {
	samples, err := readSamples[EngineSample](t.dir.Metrics(writer))
	return samples, layout.IgnoreMissing(err)
}

// readSamples reads a file that has a reading on each line.
func readSamples[Sample EngineSample | FleetSample](path string) ([]Sample, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var samples []Sample
	whole := text[:bytes.LastIndexByte(text, '\n')+1] // a kill may have cut the last line
	for line := range bytes.Lines(whole) {
		var sample Sample
		if err := json.Unmarshal(line, &sample); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(samples)+1, err)
		}
		samples = append(samples, sample)
	}
	return samples, nil
}
