package importer

import (
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "the benchmarks of vLLM and SGLang",
		marks: func(o *object) bool {
			return o.lists("input_lens", "output_lens", "ttfts") ||
				o.lists("completed", "duration", "request_throughput")
		},
		newReader: func(f *file, _ *object) (recordReader, error) { return &benchServe{file: f}, nil },
		kind:      benchmark,
	})
}

// benchServe reads the results of `vllm bench serve`, and of SGLang's bench_serving, which was made from it. A record
// is a whole run, with parallel lists that have an entry for each request.
type benchServe struct{ *file }

func (b *benchServe) read(run *object) error {
	if !run.has("ttfts") {
		b.passOver("runs that were saved as a summary")
		return nil
	}
	requests := len(run.list("ttfts"))
	lists := map[string][]rawjson.Value{}
	for _, name := range []string{
		"ttfts", "input_lens", "output_lens", "itls", "errors", "start_times", "latencies", "cached_tokens",
		"server_queue_times",
	} {
		lists[name] = run.list(name)
		if n := len(lists[name]); n != requests && (n > 0 || name == "input_lens" || name == "output_lens") {
			return fmt.Errorf("%s has %d entries, and ttfts has %d", name, n, requests)
		}
	}
	starts := run.stamps("start_times")
	t := b.trialOf(run, int64(requests))
	if run.err() != nil {
		return run.err()
	}
	b.startTrial(b.noteTool(run), t)

	// The starts are on a monotonic clock. That of a request which was never sent is 0.
	var origin time.Duration
	if sent := slices.DeleteFunc(slices.Clone(starts), func(d time.Duration) bool { return d == 0 }); len(sent) > 0 {
		origin = slices.Min(sent)
	}
	for i := range requests {
		request := run.item(nil)
		for name, list := range lists {
			if len(list) > 0 {
				request.members = append(request.members, rawjson.Member{Name: b.keys.plain(name), Value: list[i]})
			}
		}
		row := benchServeRow(request)
		if len(starts) > 0 {
			row.Time.Clock = traces.RelativeClock
			row.Time.Sent = int64(max(0, starts[i]-origin))
		}
		if err := b.check(run.line(lists["ttfts"][i]), b.addUnlessFailed(request, row)); err != nil {
			return err
		}
	}
	return nil
}

// noteTool returns the name of the tool that wrote a run, and notes how its figures differ from ours.
func (b *benchServe) noteTool(run *object) string {
	if run.lists("server_info") || run.has("total_output_tokens_retokenized", "mean_e2e_latency_ms") {
		b.note("SGLang measures TPOT and end-to-end time to the end of the stream, " +
			"but reprise measures them to the last chunk. If the server sent no usage, " +
			"the benchmark's output counts are the lengths that it asked for")
		return "SGLang bench_serving"
	}
	b.note("vLLM's benchmark counts any chunk as a token, even one with only a role or a finish reason. " +
		"Its ITL is what reprise calls the chunk gap. vLLM interpolates percentiles, but reprise takes them by rank")
	return "vllm bench serve"
}

func (b *benchServe) trialOf(run *object, requests int64) trial {
	t := trial{
		duration: run.duration(time.Second, "duration").Value,
		scenario: run.name("label", "tag"),
		engine:   traces.Engine{Model: run.name("model_id")},
	}
	if run.has("request_rate") && run.text("request_rate") != "trace" && !run.has("ramp_up_strategy") {
		t.load = loadName(run.rate("request_rate"), run.count("max_concurrency").Value, requests)
		if burstiness := run.rate("burstiness"); burstiness != 0 && burstiness != 1 && run.rate("request_rate") > 0 {
			t.load += fmt.Sprintf(",burstiness:%g", burstiness)
		}
	}
	server := run.child("server_info")
	if !server.has("max_total_num_tokens", "chunked_prefill_size") {
		return t
	}
	t.engine = traces.Engine{
		Name:    "SGLang",
		Version: asName(server.name("version")),
		Model:   server.name("served_model_name", "model_path"),
		Setup: &traces.Setup{
			KVTokens:    server.limit("max_total_num_tokens"),
			MaxBatch:    server.limit("max_running_requests"),
			BatchTokens: server.limit("chunked_prefill_size"),
		},
	}
	if server.has("disable_radix_cache") {
		t.engine.Setup.PrefixCaching = new(!server.isTrue("disable_radix_cache"))
	}
	return t
}

// benchServeRow reads one request's entries of the lists. A failed request has no output, and perhaps no error either.
func benchServeRow(request *object) *traces.Row {
	row := &traces.Row{}
	usage := &row.Reply.Usage
	usage.Input = request.count("input_lens")
	usage.Output = request.count("output_lens")
	usage.Cached = request.count("cached_tokens")
	if request.text("errors") != "" || usage.Output.Value == 0 {
		usage.Output = traces.Optional[int64]{}
		setFailed(&row.Reply, statusOfPhrase(request.text("errors")))
		return row
	}
	setOutcome(&row.Reply, traces.OK, 0)
	row.Reply.Engine.Queue = request.duration(time.Second, "server_queue_times")
	row.Time.End = request.duration(time.Second, "latencies")
	if first := request.duration(time.Second, "ttfts"); first.Value > 0 {
		setChunks(row, chunksFrom(first.Value, request.durations(time.Second, "itls")))
	}
	return row
}

func (b *benchServe) finish() error {
	if b.rows == 0 && b.passedOver > 0 {
		return fmt.Errorf("%w, only a summary; run the benchmark with --save-detailed for vLLM, "+
			"or --output-details for SGLang", errNoRequests)
	}
	return nil
}
