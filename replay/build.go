package replay

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidwall/sjson"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// job is a request that is ready to leave, and the start of its row.
type job struct {
	request         *http.Request
	row             traces.Row
	offersTools     bool
	recordedAt      int64
	simulatedSource bool
}

func (r *replayer) jobs(trace *traces.Trace) iter.Seq2[*job, error] {
	return func(yield func(*job, error) bool) {
		var linker link.Linker
		var clock traces.Clock
		for source, err := range trace.RowsWithText() {
			if err != nil {
				yield(nil, err)
				return
			}
			var j *job
			if err = checkClock(&clock, source.Time.Clock); err == nil {
				j, err = r.build(&source, linker.Add(&source))
			}
			switch {
			case errors.Is(err, errNothingToSend):
				r.update(func(p *Progress) { p.Skipped++ })
			case err != nil:
				yield(nil, fmt.Errorf("row %q: %w", source.ID, err))
				return
			case !yield(j, nil):
				return
			}
		}
	}
}

func checkClock(first *traces.Clock, clock traces.Clock) error {
	if *first == traces.NoClock {
		*first = clock
	}
	switch clock {
	case traces.NoClock:
		return errors.New("it has no send time, so there is no timing to replay")
	case *first:
		return nil
	default:
		return errors.New("the trace mixes dates with relative times; replay its files one at a time")
	}
}

func (r *replayer) build(source *traces.Row, links link.Links) (*job, error) {
	recorded := source.Request
	if recorded.Body == nil {
		var err error
		if recorded, err = synthesize(source); err != nil {
			return nil, err
		}
	}
	body, model, err := r.adapt(recorded)
	if err != nil {
		return nil, err
	}
	request, err := r.server.newRequest(http.MethodPost, recorded.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	headers := r.setHeaders(request, recorded)

	j := &job{
		request: request, recordedAt: source.Time.Sent, simulatedSource: source.Simulated,
		offersTools: wire.ParseRequest(recorded.Dialect, recorded.Path, body).OffersTools,
		row: traces.Row{
			ID: r.idPrefix + source.ID,
			Trial: traces.Trial{
				SourceID: source.ID, Workload: r.options.Workload, Phase: traces.PhaseMeasured,
				Load: "speed=" + strconv.FormatFloat(r.options.Speed, 'g', -1, 64),
			},
			// The links are those of the source: here a turn may overtake the one before.
			Order:   traces.Order{Session: links.Session, Agent: links.Agent},
			Request: recorded,
		},
	}
	for _, id := range links.DependsOn {
		j.row.Order.DependsOn = append(j.row.Order.DependsOn, r.idPrefix+id)
	}
	sent := &j.row.Request
	sent.Body, sent.Omitted, sent.Bytes, sent.Model, sent.Headers = nil, "", traces.Some(int64(len(body))), model, headers
	return j, nil
}

// adapt makes the only two changes to a body: the model's name, and asking a
// stream for its token counts.
func (r *replayer) adapt(recorded traces.Request) (body []byte, model string, err error) {
	body, model = recorded.Body, r.server.modelFor(recorded.Model)
	switch recorded.Dialect {
	case traces.LlamaCppCompletion, traces.TGIGenerate, traces.SGLangGenerate: // which name no model
		return body, recorded.Model, nil
	default:
	}
	if edit, ok := wire.AskForUsage(recorded.Dialect, body); ok {
		body = slices.Concat(body[:edit.Start], []byte(edit.Text), body[edit.End:])
	}
	if model != recorded.Model || recorded.Synthetic && model != "" {
		body, err = sjson.SetBytes(body, "model", model)
	}
	return body, model, err
}

// setHeaders checks the stored headers against the allow-list again, since a
// trace may come from anywhere.
func (r *replayer) setHeaders(request *http.Request, recorded traces.Request) (set []string) {
	stored := redact.ParseHeaders(recorded.Headers)
	stored.Set("Content-Type", "application/json")
	set = redact.ProtocolHeaders(stored)
	maps.Copy(request.Header, redact.ParseHeaders(set))
	if recorded.Dialect == traces.AnthropicMessages && r.server.APIKey != "" {
		request.Header.Set("X-Api-Key", r.server.APIKey)
	}
	return set
}
