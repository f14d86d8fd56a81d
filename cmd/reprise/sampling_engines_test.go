//go:build !race

package main

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func TestLlamaServerSamplesAsItIsTold(t *testing.T) {
	t.Parallel()
	engine := testenv.LlamaServer(t)
	// The engine's slot shows the settings with which it served its last request.
	lastSettings := func() string {
		slots := gjson.Parse(call{url: engine + "/slots"}.mustSend(t)).Array()
		last := slices.MaxFunc(slots, func(a, b gjson.Result) int {
			return int(a.Get("id_task").Int() - b.Get("id_task").Int())
		})
		return last.Get("params.[temperature,top_p,top_k,min_p,repeat_penalty]").Raw
	}
	for members, want := range map[string]string{
		"":                                   "[1.0,1.0,0,0.0,1.0]",
		`"top_k":7,"repetition_penalty":1.5`: "[1.0,1.0,7,0.0,1.5]",
	} {
		replayAll(t, traceWith(t, traces.OpenAIChat, 2, members), engine, "--engine", "llama.cpp", "--no-preflight")
		wantEqual(t, "the settings for "+members, lastSettings(), want)
	}
}
