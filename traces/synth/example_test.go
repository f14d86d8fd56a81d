package synth_test

import (
	"fmt"

	"github.com/reprise/reprise/traces/synth"
)

func ExampleGenerate() {
	scenario := synth.Independent()
	scenario.Sessions, scenario.Rate, scenario.Arrivals = 21, 10, synth.Constant
	scenario.Main.First, scenario.Main.Output = synth.LogNormal(1000, 4000), synth.Fixed(128)
	trace, err := synth.Generate(scenario)
	if err != nil {
		panic(err)
	}
	defer func() { _ = trace.Close() }()
	fmt.Println(trace.Extent())
	// Output: 21 2s
}
