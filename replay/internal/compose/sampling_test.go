package compose_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

func TestEachEngineIsToldToSampleAlike(t *testing.T) {
	const fields = "{temperature,top_p,top_k,min_p,repetition_penalty,repeat_penalty,presence_penalty}"
	for _, test := range []struct {
		engine   string
		dialect  traces.Dialect
		recorded string
		want     string
	}{
		{engine: "vllm", want: sampling + `,"top_k":-1,"min_p":0,"repetition_penalty":1,"presence_penalty":0`},
		{engine: "sglang", want: sampling + `,"top_k":-1,"min_p":0,"repetition_penalty":1`},
		{engine: "llama.cpp", want: sampling + `,"top_k":0,"min_p":0,"repeat_penalty":1,"presence_penalty":0`},
		{engine: "tgi", want: `"temperature":1`},
		{engine: "azure"},
		// No probe has shown that this one takes more.
		{engine: "openai", want: sampling},
		{
			engine:   "sglang",
			recorded: `,"top_k":0,"min_p":0.1,"repeat_penalty":1.2`,
			want:     sampling + `,"top_k":-1,"min_p":0.1,"repetition_penalty":1.2`,
		},
		{
			engine:   "llama.cpp",
			recorded: `,"top_k":20,"min_p":null,"repetition_penalty":1.2,"presence_penalty":1.5`,
			want:     sampling + `,"top_k":20,"min_p":0,"repeat_penalty":1.2,"presence_penalty":1.5`,
		},
		{
			engine:   "ollama",
			dialect:  traces.OllamaChat,
			recorded: `,"options":{"top_k":5}`,
			want:     sampling + `,"top_k":5,"min_p":0,"repeat_penalty":1,"presence_penalty":0`,
		},
		{
			engine:   "vllm",
			dialect:  traces.OllamaChat,
			recorded: `,"options":{"repeat_penalty":1.3}`,
			want:     sampling + `,"top_k":-1,"min_p":0,"repetition_penalty":1.3,"presence_penalty":0`,
		},
	} {
		t.Run(test.engine+test.recorded, func(t *testing.T) {
			c := newComposer()
			c.Kind = engine.Named(test.engine)
			turn := chat(hello + test.recorded)
			if test.dialect != "" {
				turn.Request.Dialect = test.dialect
			}
			settings := gjson.ParseBytes(mustCompose(t, c, turn).Body)
			if options := settings.Get("options"); options.Exists() {
				settings = options
			}
			checkJSON(t, settings.Get(fields).Raw, "{"+test.want+"}")
		})
	}
}
