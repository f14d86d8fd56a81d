package analyze_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// served returns a request that a replica answered, with so many input tokens and so many of them cached.
func served(id, replica string, input, cached int64) traces.Row {
	usage := traces.Usage{Input: traces.Some(input), Cached: traces.Some(cached)}
	return traces.Row{
		ID:    id,
		Trial: traces.Trial{Replica: replica},
		Reply: traces.Reply{Outcome: traces.OK, Usage: usage},
	}
}

func summarizeRows(t *testing.T, rows ...traces.Row) *analyze.Summary {
	t.Helper()
	s, err := analyze.Summarize(testenv.Open(t, testenv.Record(t, rows...)), analyze.SummaryOptions{})
	testenv.Check(t, err)
	return s
}

func TestAFleetsWorkIsCountedByReplica(t *testing.T) {
	fleet := summarizeRows(t,
		served("1", "a", 100, 0), served("2", "a", 100, 50), served("3", "a", 200, 150), served("4", "b", 600, 60),
	).Fleet
	expectAbout(t, "the imbalance", *fleet.Imbalance, 3.0/2)
	expectAbout(t, "the imbalance in tokens", *fleet.TokenImbalance, 600.0/500)
	expectFigure(t, "the requests of a", *fleet.Replicas[0].Requests, 3)
	expectAbout(t, "the cached share of a", *fleet.Replicas[0].CachedShare, 0.5)
	expectAbout(t, "the cached share of b", *fleet.Replicas[1].CachedShare, 0.1)
	expectFigure(t, "the fleet of one engine", summarizeRows(t, served("1", "", 100, 0)).Fleet, nil)
}

func TestACachedShareFarFromTheRecordedOneCarriesAWarning(t *testing.T) {
	for cached, want := range map[int64]string{
		37: "37% of the input was cached, against 66% when it was recorded, so the engine had more to compute",
		90: "90% of the input was cached, against 66% when it was recorded, so the engine had less to compute",
		60: "",
	} {
		row := served("1", "", 100, cached)
		row.Trial.SourceInput = traces.Some[int64](200)
		row.Trial.SourceCached = traces.Some[int64](132)
		warnings := summarizeRows(t, row).Warnings
		if mentions(warnings, "when it was recorded") != (want != "") || want != "" && !mentions(warnings, want) {
			t.Errorf("with %d cached, the warnings are %q, want %q", cached, warnings, want)
		}
	}
}

func TestMetricsThatSawLittleOfTheInputCarryAWarning(t *testing.T) {
	for queries, want := range map[int]bool{250: true, 1000: false, 0: false} {
		dir := t.TempDir()
		manifest := traces.Manifest{Command: "replay", Settings: traces.Settings{Target: "t"}}
		recorder, err := traces.NewRecorder(dir, manifest, traces.RecorderOptions{})
		testenv.Check(t, err)
		testenv.Check(t, recorder.Append(new(served("1", "", 1000, 0))))
		testenv.Check(t, recorder.Close(traces.Complete))
		path := layout.Folder(dir).Metrics(recorder.Manifest().Writer)
		readings := fmt.Appendf(nil, "{\"prefix_queries\":5000}\n{\"prefix_queries\":%d}\n", 5000+queries)
		testenv.Check(t, os.Mkdir(filepath.Dir(path), 0o700))
		testenv.Check(t, os.WriteFile(path, readings, 0o600))

		s, err := analyze.Summarize(testenv.Open(t, dir), analyze.SummaryOptions{})
		testenv.Check(t, err)
		expectFigure(t, fmt.Sprint("a warning at ", queries), mentions(s.Warnings, "one worker behind a router"), want)
	}
}
