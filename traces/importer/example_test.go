package importer_test

import (
	"fmt"

	"github.com/reprise/reprise/traces/importer"
)

func ExampleOpen() {
	trace, err := importer.Open("testdata/requests.csv", importer.Options{TimeColumn: "when"})
	if err != nil {
		panic(err)
	}
	defer func() { _ = trace.Close() }()
	fmt.Println(trace.Extent())
	// Output: 3 1m30s
}
