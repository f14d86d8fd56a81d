// Package export writes the results of package analyze for other programs: JSON for scripts, CSV for spreadsheets,
// pprof profiles for flame graphs, and Perfetto and Chrome traces for timelines.
package export

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/replay"
)

// Result lists what a command can print as JSON. The keys of these types are promised.
type Result interface {
	*analyze.Summary | *analyze.Comparison | *analyze.Diagnosis |
		[]analyze.Request | []analyze.Session | *analyze.RequestDetail | analyze.RequestLatency | *Predictions
}

// Predictions is the summary of the first engine's predicted run, with its prediction beside it.
type Predictions struct {
	*analyze.Summary
	*replay.Prediction
	// Engines has the prediction of each engine, in their order.
	Engines []*replay.Prediction `json:"engines"`
	// Measure is the command that would supply what the first engine's fit lacks, or nil if it lacks nothing.
	Measure *string `json:"measure"`
	// Confirm is the replay that would check its prediction, or nil unless that was asked for.
	Confirm *string `json:"confirm"`
}

// JSON writes a result as indented JSON. It writes as it goes, since a million requests make a gigabyte.
func JSON[T Result](w io.Writer, result T) error {
	options := json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.WithIndent("  "), jsontext.EscapeForHTML(false))
	return json.MarshalEncode(jsontext.NewEncoder(w, options), result)
}
