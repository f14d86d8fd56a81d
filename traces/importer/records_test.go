package importer_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces/importer"
)

// A strict JSON parser cannot do this: it does not find the end of a record that is not valid.
func TestABadRecordInAnArrayCostsOnlyItself(t *testing.T) {
	path := testenv.Write(t, "data", []byte(`[
  {"input_length": 1, "output_length": 1, "note": "\"}"},
  {"input_length": 2,
   "output_length": two},
  // a comment
  {"input_length": 3, "output_length": 1},
]`))
	const fault = "data:4: not valid JSON"
	if _, err := importer.Open(path, importer.Options{}); err == nil || !strings.Contains(err.Error(), fault) {
		t.Errorf("got %v, want %q", err, fault)
	}
	trace, err := importer.Open(path, importer.Options{SkipBadRows: true})
	testenv.Check(t, err)
	rows, _ := trace.Extent()
	if warnings := strings.Join(trace.Warnings(), "\n"); rows != 2 || !strings.Contains(warnings, fault) {
		t.Errorf("got %d rows and the warnings %q, want 2 and %q", rows, warnings, fault)
	}
	testenv.Check(t, trace.Close())
}
