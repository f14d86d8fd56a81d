package importer

import (
	"cmp"
	"errors"
	"time"

	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name:  "TraceLab",
		marks: func(o *object) bool { return o.lists("input_tokens_total", "prefix_tokens", "timing_events") },
		newReader: func(f *file, _ *object) (recordReader, error) {
			return &traceLab{file: f, clock: f.newClock(0)}, nil
		},
	})
}

// traceLab reads TraceLab's rounds of coding agents. A round is a request, with the times of what went into it and of
// the blocks that came out. Those are stamped at their ends, so it shows no first token.
type traceLab struct {
	*file
	clock *clock
}

func (t *traceLab) read(round *object) error {
	round.need("input_tokens_total", "session_id")
	row := &traces.Row{
		Order:   traces.Order{SessionHint: round.name("session_id")},
		Request: traces.Request{Model: round.name("model"), Stream: true},
		Reply: traces.Reply{
			Outcome:   traces.OK,
			ToolCalls: traces.Some(int64(len(round.list("tools")))),
			Usage: traces.Usage{
				Input:     round.count("input_tokens_total"),
				Output:    round.count("output_tokens"),
				Cached:    round.count("prefix_tokens"),
				Reasoning: round.count("reasoning_output_tokens"),
			},
		},
	}
	row.Time = t.readTimes(round)
	if round.err() != nil {
		return round.err()
	}
	if row.Time.Clock == traces.NoClock {
		t.passOver("rounds without any time")
		return nil
	}
	return t.addWithoutText(row)
}

// readTimes takes the request to have left with the last input before the first block, and to have ended with the last
// block. A round without an input has no duration.
func (t *traceLab) readTimes(round *object) traces.Timing {
	if round.has("timing_events") && !round.nested("timing_events").IsArray() {
		round.fail(errors.New("its timing events are not a list"))
	}
	var inputs []traces.Timing
	var first, last, report traces.Timing
	for _, value := range round.list("timing_events") {
		event := round.part(value)
		if !event.has("timestamp") {
			continue
		}
		at := event.sentAt(t.clock, "timestamp")
		switch event.text("event_type") {
		case "user_message", "tool_result":
			inputs = append(inputs, at)
		case "usage_report":
			report = at
		default:
			if first.Clock == traces.NoClock || at.Sent < first.Sent {
				first = at
			}
			if last.Clock == traces.NoClock || at.Sent > last.Sent {
				last = at
			}
		}
	}
	if first.Clock == traces.NoClock {
		first = report
		last = report
	}
	var sent traces.Timing
	for _, input := range inputs {
		isBefore := input.Sent <= first.Sent || first.Clock == traces.NoClock
		if isBefore && (sent.Clock == traces.NoClock || input.Sent > sent.Sent) {
			sent = input
		}
	}
	if sent.Clock == traces.NoClock {
		return first
	}
	sent.End = traces.Optional[time.Duration]{Value: time.Duration(max(0, last.Sent-sent.Sent))}
	sent.End.Valid = cmp.Less(0, sent.End.Value)
	return sent
}
