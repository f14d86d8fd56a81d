package importer

import (
	"time"

	"github.com/reprise/reprise/traces"
)

const servingSimName = "LLMServingSim"

func init() {
	register(&format{
		name:      servingSimName,
		marks:     func(o *object) bool { return o.lists("input_toks", "arrival_time", "queued_ts", "first_token_ts") },
		newReader: newServingSim,
		kind:      benchmark,
	})
}

// servingSim reads what LLMServingSim's benchmark records of a real vLLM: the engine's own stamps of each request. The
// arrival is a Unix time, and the other stamps are on a monotonic clock.
type servingSim struct {
	*file
	clock *clock
	// offset turns an arrival into a time on that clock.
	offset time.Duration
}

func newServingSim(f *file, _ *object) (recordReader, error) {
	s := &servingSim{file: f, clock: f.newClock(time.Second)}
	// The engine queues a request between two steps. The one that it queued soonest shows how the clocks differ.
	var offset traces.Optional[time.Duration]
	f.scan(func(request *object) {
		arrival := request.sentAt(s.clock, "arrival_time")
		queued := request.stamp("queued_ts")
		own := queued.Value - time.Duration(arrival.Sent)
		if request.err() == nil && queued.Valid && (!offset.Valid || own < offset.Value) {
			offset = traces.Some(own)
		}
	})
	s.offset = offset.Value
	f.note("the times were measured inside vLLM, starting at each request's arrival. " +
		"Arrivals are on a different clock, " +
		"so reprise aligns the two clocks by the request that was queued soonest after it arrived")

	meta := f.sibling("meta.json")
	settings := meta.child("engine_kwargs")
	var engine traces.Engine
	if meta.has("vllm_version") {
		engine = traces.Engine{Name: "vLLM", Version: asName(meta.name("vllm_version")), Model: meta.name("model")}
		engine.Setup = &traces.Setup{
			MaxBatch:    settings.limit("max_num_seqs"),
			BatchTokens: settings.limit("max_num_batched_tokens"),
		}
		if ranks := settings.limit("data_parallel_size"); ranks != nil && *ranks > 1 {
			engine.Serving = &traces.Serving{Data: int(*ranks)}
		}
		engine.Setup.KVTokens = meta.child("kv_cache").limit("num_kv_tokens")
	}
	f.startTrial(servingSimName, trial{engine: engine})
	return s, nil
}

func (s *servingSim) read(request *object) error {
	request.need("input_toks", "first_token_ts", "last_token_ts")
	row := &traces.Row{Time: request.sentAt(s.clock, "arrival_time")}
	sinceArrival := func(name string) traces.Optional[time.Duration] {
		stamp := request.stamp(name)
		stamp.Value = max(0, stamp.Value-s.offset-time.Duration(row.Time.Sent))
		return stamp
	}
	row.Reply.Outcome = traces.OK
	row.Reply.Usage = traces.Usage{Input: request.count("input_toks"), Output: request.count("output_toks")}
	row.Time.End = sinceArrival("last_token_ts")
	setStreamTimes(row, sinceArrival("first_token_ts"))
	if request.has("scheduled_ts") {
		row.Reply.Engine.Queue = sinceArrival("scheduled_ts")
		row.Reply.Engine.Prefill = traces.Some(max(0, row.Time.FirstToken.Value-row.Reply.Engine.Queue.Value))
	}
	return s.addUnlessFailed(request, row)
}
