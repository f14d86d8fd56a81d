package importer

import (
	"cmp"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "Dynamo",
		marks: func(o *object) bool {
			return strings.HasPrefix(o.child("event").text("schema")+o.text("schema"), "dynamo.")
		},
		newReader: func(f *file, _ *object) (recordReader, error) { return &dynamo{file: f}, nil },
	})
}

// dynamo reads the request traces of NVIDIA Dynamo's frontend.
type dynamo struct {
	*file
	clock *clock
}

func (d *dynamo) read(record *object) error {
	event := record
	if record.has("event") {
		event = record.child("event")
	}
	event.need("event_type")
	if event.err() == nil && event.text("event_type") != "request_end" {
		d.passOver("tool and other events")
		return nil
	}
	request := event.child("request")
	agent := event.child("agent_context")
	// The line's own time is that of the end.
	request.need("request_received_ms")
	if d.clock == nil {
		d.clock = d.newClock(time.Millisecond)
	}
	timing, err := d.clock.read(request.cell("request_received_ms"))
	timing.FirstToken = request.duration(time.Millisecond, "ttft_ms")
	timing.End = request.duration(time.Millisecond, "total_time_ms")
	row := &traces.Row{
		Time:    timing,
		Order:   traces.Order{SessionHint: agent.text("session_id"), ResponseID: request.text("request_id")},
		Request: traces.Request{Model: request.text("model")},
		Reply: traces.Reply{
			Usage: traces.Usage{
				Input:  request.count("input_tokens"),
				Output: request.count("output_tokens"),
				Cached: request.count("cached_tokens"),
			},
			Engine: traces.EngineTimings{
				Queue:   request.duration(time.Millisecond, "prefill_wait_time_ms"),
				Prefill: request.duration(time.Millisecond, "prefill_time_ms"),
				Total:   timing.End,
			},
		},
	}
	order := &row.Order
	if agent.text("parent_session_id") != "" { // Dynamo's sessions are conversations
		order.SessionHint, order.AgentHint, order.ParentHint = "", order.SessionHint, agent.text("parent_session_id")
	}
	if replay := request.child("replay"); err == nil && replay.has("input_sequence_hashes") {
		length := cmp.Or(replay.count("input_length"), row.Reply.Usage.Input)
		// The hashes are of the tokens themselves, so they match across a deployment's files.
		row.Request.Prefix, err = tokenPrefix(replay.hashes("input_sequence_hashes"),
			length.Value, replay.count("trace_block_size").Value, "dynamo:"+row.Request.Model)
	}
	err = cmp.Or(record.err(), err)
	if err != nil {
		return err
	}
	return d.add(row)
}
