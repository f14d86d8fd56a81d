package importer

import (
	"cmp"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name:      "SGLang's request metrics",
		marks:     func(o *object) bool { return o.has("request_parameters") && metaInfoOf(o).has("prompt_tokens") },
		newReader: newSGLangMetrics,
	})
}

// metaInfoOf returns what SGLang said of a reply, which it writes beside the request's parameters.
func metaInfoOf(record *object) *object {
	if record.has("meta_info") {
		return record.child("meta_info")
	}
	return record
}

// sglangMetrics reads what SGLang writes with --export-metrics-to-file. It has the prompts, and not the replies.
type sglangMetrics struct {
	*file
	// clock is nil if the requests have no times.
	clock *clock
}

func newSGLangMetrics(f *file, marked *object) (recordReader, error) {
	s := &sglangMetrics{file: f, clock: f.newClock(time.Second)}
	if metaInfoOf(marked).has("request_received_ts") {
		return s, nil
	}
	// Without that stamp, only a reply that was not streamed shows when its request came.
	f.scan(func(record *object) {
		meta := metaInfoOf(record)
		isPlaced := meta.has("response_sent_to_client_ts") && !record.child("request_parameters").isTrue("stream")
		if meta.has("prompt_tokens") && !isPlaced && !meta.has("request_received_ts") {
			s.clock = nil
		}
	})
	if s.clock == nil {
		f.note("SGLang wrote no arrival times; to record them, start it with --enable-metrics")
	}
	return s, nil
}

func (s *sglangMetrics) read(record *object) error {
	record.need("request_parameters")
	meta := metaInfoOf(record)
	if record.err() == nil && !meta.has("prompt_tokens") {
		s.passOver("requests that were aborted before they ran")
		return nil
	}
	parameters := record.child("request_parameters")
	row := &traces.Row{Time: s.readTimes(meta)}
	row.Order.ResponseID = meta.name("id")
	row.Order.SessionHint = parameters.child("session_params").name("id")
	row.Reply.Engine = traces.EngineTimings{
		Queue:   meta.duration(time.Second, "queue_time"),
		Prefill: meta.duration(time.Second, "prefill_latency"),
		Total:   row.Time.End,
	}
	row.Reply.Usage = traces.Usage{
		Input:  meta.count("prompt_tokens"),
		Output: meta.count("completion_tokens"),
		Cached: meta.count("cached_tokens"),
	}
	first := meta.duration(time.Second, "first_token_latency")
	if !first.Valid && s.clock != nil && parameters.isTrue("stream") {
		first = meta.since(s.clock, row.Time, "response_sent_to_client_ts")
	}
	// The engine's own stamps see reasoning as they do any token.
	setStreamTimes(row, first)
	row.Reply.Usage.Reasoning = meta.count("reasoning_tokens")

	finish := meta.child("finish_reason")
	row.Reply.FinishReason = cmp.Or(finish.text("type"), meta.get("finish_reason").String())
	setOutcome(&row.Reply, traces.OK, 0)
	if row.Reply.FinishReason == "abort" {
		setFailed(&row.Reply, finish.text("status_code"))
	}
	if record.err() != nil {
		return record.err()
	}
	return s.addLogged(row, sglangExchange(parameters))
}

func (s *sglangMetrics) readTimes(meta *object) (timing traces.Timing) {
	end := meta.duration(time.Second, "e2e_latency")
	switch {
	case s.clock == nil:
	case meta.has("request_received_ts"):
		timing = meta.sentAt(s.clock, "request_received_ts")
	default:
		timing = meta.sentAt(s.clock, "response_sent_to_client_ts")
		timing.Sent -= int64(end.Value)
	}
	timing.End = end
	return timing
}

// sglangExchange returns a request for /generate, without the many parameters that are SGLang's own bookkeeping.
func sglangExchange(parameters *object) exchange {
	if !parameters.has("text", "input_ids") {
		return exchange{}
	}
	var body rawjson.Object
	for _, name := range []string{"text", "input_ids", "sampling_params", "stream", "lora_path", "extra_key"} {
		body = body.With(name, parameters.get(name))
	}
	return exchange{route: generateRoute, body: body.Value()}
}
