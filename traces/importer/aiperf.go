package importer

import (
	"cmp"
	"fmt"
	"time"

	"github.com/reprise/reprise/traces"
)

const aiPerfName = "AIPerf"

func init() {
	register(&format{
		name:      aiPerfName,
		marks:     func(o *object) bool { return o.has("metrics") && o.child("metadata").has("request_start_ns") },
		newReader: newAIPerf,
		kind:      benchmark,
	})
	registerSummary(aiPerfName, "its profile_export.jsonl", func(o *object) bool {
		return o.has("input_config") && o.child("request_throughput").has("unit")
	})
}

// aiPerf reads AIPerf's records of requests. The load is in the summary beside them.
type aiPerf struct {
	*file
	clock  *clock
	config *object
	// phases has the part of each measured phase, by its number.
	phases map[int64]*part
}

func newAIPerf(f *file, _ *object) (recordReader, error) {
	summary := f.sibling(f.stem() + "_aiperf.json")
	if !summary.has("input_config") && f.stem()+".json" != f.batch.nameOf(f.path) {
		summary = f.sibling(f.stem() + ".json")
	}
	f.note("reprise's TPOT is what AIPerf calls inter-token latency, " +
		"and reprise's chunk gap is what AIPerf calls inter-chunk latency")
	return &aiPerf{
		file:   f,
		clock:  f.newClock(time.Nanosecond),
		config: summary.child("input_config"),
		phases: map[int64]*part{},
	}, nil
}

// trialOf returns the trial of a measured phase.
func (a *aiPerf) trialOf(number int64) trial {
	phase := a.config.child("loadgen")
	for _, value := range a.config.list("phases") {
		if candidate := a.config.item(value); candidate.text("kind") != "warmup" {
			if number == 0 {
				phase = candidate
			}
			number--
		}
	}
	t := trial{
		load:     loadName(phase.rate("rate", "request_rate"), phase.count("concurrency").Value, 0),
		scenario: phase.name("name"),
	}
	for _, model := range a.config.child("endpoint").list("model_names") {
		t.engine.Model = cmp.Or(t.engine.Model, model.String())
	}
	for _, model := range a.config.child("models").list("items") {
		t.engine.Model = cmp.Or(t.engine.Model, a.config.item(model).name("name"))
	}
	return t
}

func (a *aiPerf) read(record *object) error {
	metadata := record.child("metadata")
	metrics := record.child("metrics")
	row := &traces.Row{Time: metadata.sentAt(a.clock, "request_start_ns")}
	row.Order.SessionHint = metadata.name("x_correlation_id")
	if metadata.text("benchmark_phase") == "warmup" {
		row.Trial.Phase = traces.PhaseWarmup
	}
	a.readCounts(metrics, &row.Reply.Usage)
	row.Time.End = cmp.Or(aiPerfTime(metrics, "request_latency"), metadata.since(a.clock, row.Time, "request_end_ns"))
	switch {
	case metadata.isTrue("was_cancelled"):
		setOutcome(&row.Reply, traces.Cancelled, 0)
	case record.has("error"):
		setFailed(&row.Reply, record.child("error").text("code"))
	default:
		setOutcome(&row.Reply, traces.OK, 0)
		readAIPerfStream(metrics, row)
	}

	number := metadata.count("profiling_index").Value
	if a.phases[number] == nil && record.err() == nil {
		a.phases[number] = a.startTrial(aiPerfName, a.trialOf(number))
	}
	a.current = a.phases[number]
	return a.addUnlessFailed(record, row)
}

// readCounts reads the counts that AIPerf's own figures rest on. They are its tokenizer's, unless it was told to take
// the server's.
func (a *aiPerf) readCounts(metrics *object, usage *traces.Usage) {
	count := func(names ...string) traces.Optional[int64] { return metrics.child(names...).count("value") }
	served := count("usage_prompt_tokens")
	usage.Input = cmp.Or(count("input_sequence_length", "error_isl"), served)
	usage.Output = count("output_sequence_length", "usage_completion_tokens", "output_token_count")
	usage.Reasoning = count("reasoning_token_count", "usage_reasoning_tokens")
	usage.Cached = count("usage_prompt_cache_read_tokens")
	usage.Cached.Value = min(usage.Cached.Value, usage.Input.Value)
	if served.Valid && served != usage.Input {
		a.note("the token counts come from AIPerf's tokenizer, and differ from the server's counts")
	}
}

func readAIPerfStream(metrics *object, row *traces.Row) {
	row.Time.FirstToken = aiPerfTime(metrics, "time_to_first_token", "ttft")
	row.Time.FirstAnswer = aiPerfTime(metrics, "time_to_first_output_token")
	gaps := metrics.child("inter_chunk_latency")
	if row.Time.FirstToken.Valid && gaps.has("value") {
		setChunks(row, chunksFrom(row.Time.FirstToken.Value, gaps.durations(aiPerfUnit(gaps), "value")))
	} else {
		setLastToken(row, aiPerfTime(metrics, "inter_token_latency"))
	}
}

func aiPerfTime(metrics *object, names ...string) traces.Optional[time.Duration] {
	metric := metrics.child(names...)
	if !metric.has("value") {
		return traces.Optional[time.Duration]{}
	}
	return metric.duration(aiPerfUnit(metric), "value")
}

func aiPerfUnit(metric *object) time.Duration {
	unit := unitWords[plainName(metric.text("unit"))]
	if unit == 0 {
		metric.fail(fmt.Errorf("%s is not a unit of time", quoted(metric.text("unit"))))
	}
	return unit
}
