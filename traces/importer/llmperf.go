package importer

import (
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

const llmPerfName = "llmperf"

func init() {
	register(&format{
		name:      llmPerfName,
		marks:     func(o *object) bool { return o.lists("ttft_s", "end_to_end_latency_s", "number_input_tokens") },
		newReader: newLLMPerf,
		kind:      benchmark,
	})
	registerSummary(llmPerfName, "its file of individual responses", func(o *object) bool {
		return o.lists("num_concurrent_requests", "results_num_requests_started")
	})
}

// llmPerf reads llmperf's individual responses, which have no send times. The load is in the summary beside them.
type llmPerf struct{ *file }

func newLLMPerf(f *file, _ *object) (recordReader, error) {
	f.note("llmperf's inter-token latency includes the TTFT, but reprise's TPOT does not. " +
		"The token counts come from llmperf's own tokenizer")
	summary := f.sibling(strings.TrimSuffix(f.stem(), "_individual_responses") + "_summary.json")
	t := trial{
		load:   loadName(0, summary.count("num_concurrent_requests").Value, 0),
		engine: traces.Engine{Model: summary.name("model")},
	}
	const longest = 365 * day
	completed := float64(summary.count("results_num_completed_requests").Value)
	if perMinute := summary.rate("results_num_completed_requests_per_min"); perMinute > 0 {
		t.duration = time.Duration(min(completed/perMinute*float64(time.Minute), float64(longest)))
	}
	f.startTrial(llmPerfName, t)
	return llmPerf{f}, nil
}

func (l llmPerf) read(request *object) error {
	return l.addUnlessFailed(request, measuredRow(request, measuredKeys{
		ttft: "ttft_s", endToEnd: "end_to_end_latency_s", input: "number_input_tokens", output: "number_output_tokens",
	}))
}
