package importer

import (
	"time"

	"github.com/reprise/reprise/traces"
)

const genAIBenchName = "genai-bench"

func init() {
	register(&format{
		name:      genAIBenchName,
		marks:     func(o *object) bool { return o.lists("aggregated_metrics", "individual_request_metrics") },
		newReader: func(f *file, _ *object) (recordReader, error) { return genAIBench{f}, nil },
		kind:      benchmark,
	})
	registerSummary(genAIBenchName, "the file of one load", func(o *object) bool {
		return o.lists("benchmark_version", "api_backend", "traffic_scenario")
	})
}

// genAIBench reads genai-bench's results, which have a file for each load, and no send times.
type genAIBench struct{ *file }

func (g genAIBench) read(result *object) error {
	g.note("genai-bench does not record when the last token arrived, so TPOT runs to the end of the stream, " +
		"as it does in genai-bench's own report")
	summary := result.child("aggregated_metrics")
	experiment := g.sibling("experiment_metadata.json")
	t := trial{
		load:     loadName(0, summary.count("num_concurrency").Value, 0),
		duration: summary.duration(time.Second, "run_duration").Value,
		scenario: summary.name("scenario"),
		engine:   traces.Engine{Model: experiment.name("api_model_name", "model")},
	}
	if summary.text("iteration_type") == "request_rate" {
		t.load = loadName(summary.rate("request_rate"), 0, 0)
	}
	if result.err() != nil {
		return result.err()
	}
	g.startTrial(genAIBenchName, t)
	return g.readEach(result, result.get("individual_request_metrics"), func(request *object) error {
		return g.addUnlessFailed(request, measuredRow(request, measuredKeys{
			ttft: "ttft", endToEnd: "e2e_latency", input: "num_input_tokens", output: "num_output_tokens",
		}))
	})
}

// measuredKeys names the figures of a request, for tools that keep no more than these and an error_code.
type measuredKeys struct {
	// ttft and endToEnd are in seconds.
	ttft, endToEnd string
	input, output  string
}

func measuredRow(request *object, keys measuredKeys) *traces.Row {
	row := &traces.Row{}
	row.Reply.Usage.Input = request.count(keys.input)
	if request.has("error_code") {
		setFailed(&row.Reply, request.text("error_code"))
		return row
	}
	request.need(keys.endToEnd)
	setOutcome(&row.Reply, traces.OK, 0)
	row.Reply.Usage.Output = request.count(keys.output)
	row.Time.End = request.duration(time.Second, keys.endToEnd)
	setStreamTimes(row, request.duration(time.Second, keys.ttft))
	return row
}
