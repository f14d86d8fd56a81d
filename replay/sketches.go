package replay

import (
	"context"
	"crypto/sha256"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/sketch"
	"github.com/reprise/reprise/replay/internal/schedule"
	"github.com/reprise/reprise/traces"
)

// The key of a trace's sketches is made from so much of its start.
const (
	keyedRows  = 1000
	keyedBytes = 4 << 20
)

// greedyQuery is a gjson query for all the places in which a request can give its temperature.
const greedyQuery = "[temperature,options.temperature,parameters.temperature,sampling_params.temperature]"

// sketcher sketches the replies of a trial, and the recorded ones. A nil sketcher makes no sketches.
type sketcher struct {
	key         sketch.Key
	liveReplies bool
}

// newSketcher returns the sketcher for a workload. Its key is made from the trace's own text. So every replay of the
// trace has the same key, on any machine, and whoever has only a run does not.
func newSketcher(ctx context.Context, w *workload) (*sketcher, error) {
	text := sha256.New()
	text.Write([]byte("sketch key"))
	rows, bytes := 0, 0
	for row, err := range untilDone(ctx, w.Trace.RowsWithText()) {
		if err != nil {
			return nil, err
		}
		text.Write(row.Request.Body)
		text.Write(row.Reply.Message)
		rows++
		bytes += len(row.Request.Body)
		if rows == keyedRows || bytes >= keyedBytes {
			break
		}
	}
	return &sketcher{key: sketch.Key(text.Sum(nil)), liveReplies: w.LiveReplies}, nil
}

// ofRecorded returns the sketch of the recorded reply to a turn that a row replays, or "" if there is none.
func (s *sketcher) ofRecorded(turn *schedule.Turn, row *traces.Row) string {
	if s == nil || row.Request.Synthetic {
		return ""
	}
	return s.key.For(row.Trial.SourceID).Of(&turn.Reply).String()
}

// of returns the sketch of a row's reply, or "" if there is none. The row must still have its text.
func (s *sketcher) of(row *traces.Row) string {
	if s == nil || row.Request.Synthetic {
		return ""
	}
	made := s.key.For(row.Trial.SourceID).Of(&row.Reply)
	if made == nil {
		return ""
	}
	// With live replies, a later turn has another prompt on each engine, which varies its reply as sampling does.
	hasOwnPrompt := s.liveReplies && len(row.Order.DependsOn) > 0
	made.Greedy = isGreedy(row.Request.Body) && !hasOwnPrompt
	return made.String()
}

// isGreedy reports whether a request asks for a temperature of 0.
func isGreedy(body []byte) bool {
	temperature := gjson.GetBytes(body, greedyQuery).Get("0")
	return temperature.Type == gjson.Number && temperature.Num == 0
}
