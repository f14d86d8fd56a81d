package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// Slowest returns the n requests that took longest. Those without a duration come last, the longest prompt first.
// It holds only about twice that many at a time.
func Slowest(requests iter.Seq2[analyze.Request, error], n int) ([]analyze.Request, error) {
	slowest := []analyze.Request{} // JSON must get an array, even an empty one.
	for request, err := range requests {
		if err != nil {
			return nil, err
		}
		slowest = append(slowest, request)
		if len(slowest)/2 > n {
			slowest = keepSlowest(slowest, n)
		}
	}
	return keepSlowest(slowest, n), nil
}

func keepSlowest(requests []analyze.Request, n int) []analyze.Request {
	slices.SortStableFunc(requests, func(a, b analyze.Request) int {
		return cmp.Or(
			cmp.Compare(orZero(b.EndToEnd), orZero(a.EndToEnd)),
			cmp.Compare(orZero(b.InputTokens), orZero(a.InputTokens)))
	})
	return firstN(requests, n)
}

// Requests lists the requests that [Slowest] chose from a trace, which has total requests in all.
func Requests(w io.Writer, name string, requests []analyze.Request, total int64, style page.Style) error {
	order := "the slowest"
	if len(requests) > 0 && requests[0].EndToEnd == nil {
		order = "the longest prompts"
	}
	title := fmt.Sprintf("%s: %s of %s, %s first",
		name, human.Count(int64(len(requests))), human.Counted(total, "request"), order)
	p := page.New(style)
	p.Title(title, page.Origin{
		Simulated: slices.ContainsFunc(requests, func(r analyze.Request) bool { return r.Simulated }),
		Predicted: slices.ContainsFunc(requests, func(r analyze.Request) bool { return r.Predicted }),
	})

	table := page.NewTable(page.Left("id"), page.Right("sent"), page.Right("end-to-end"),
		page.Right("TTFT"), page.Right("TPOT"), page.Right("input"), page.Right("cached"), page.Right("output"),
		page.Left("outcome"), page.Left("phase"), page.Left("session"))
	sessions := sessionLabels(requests, style.Format)
	for _, r := range requests {
		table.Add(r.ID, optional(r.Offset, human.Duration), optional(r.EndToEnd, human.Duration),
			optional(r.TTFT, human.Duration), optional(r.TPOT, human.Duration),
			tokenCount(r.InputTokens, r.Estimated), optional(r.CachedTokens, human.Count),
			tokenCount(r.OutputTokens, r.Estimated),
			orUnknown(outcomeText(&r)), unusualPhase(r.Phase), orUnknown(sessions[r.Session]))
	}
	dropUnknownColumns(table)
	if p.ShowsCharts() {
		drawn, links := slowRequestsChart(requests)
		p.Charts(drawn)
		table.LinkRows(links)
	}
	p.Table(table)
	return p.Write(w)
}

// sessionLabels returns what stands for each session of a list. Only text has the names. Clients choose them, and the
// other formats are made to be shared, so there the sessions are numbered as they appear.
func sessionLabels(requests []analyze.Request, format page.Format) map[string]string {
	labels := map[string]string{}
	for _, r := range requests {
		switch {
		case r.Session == "" || labels[r.Session] != "":
		case format == page.Text:
			labels[r.Session] = shorten(r.Session, 36)
		default:
			labels[r.Session] = strconv.Itoa(len(labels) + 1)
		}
	}
	return labels
}

// tokenCount writes the tokens of one request, after a tilde if they are an estimate.
func tokenCount(tokens *int64, estimated bool) string {
	if tokens != nil && estimated {
		return "~" + human.Count(*tokens)
	}
	return optional(tokens, human.Count)
}

// outcomeText says how a request ended, and why it has no times if its client is the reason.
func outcomeText(r *analyze.Request) string {
	if r.SlowClient {
		return string(r.Outcome) + " (slow client)"
	}
	return string(r.Outcome)
}

// unusualPhase names a phase unless it is the measured one, so that a list of measured requests needs no such column.
func unusualPhase(phase traces.Phase) string {
	if phase == traces.PhaseMeasured {
		return unknown
	}
	return orUnknown(string(phase))
}

// dropUnknownColumns removes each column but the first in which no row has a value.
func dropUnknownColumns(table *page.Table) {
	for column := len(table.Columns) - 1; column > 0; column-- {
		if slices.ContainsFunc(table.Rows, func(row page.Row) bool { return row[column].Text != unknown }) {
			continue
		}
		table.Columns = slices.Delete(table.Columns, column, column+1)
		for i, row := range table.Rows {
			table.Rows[i] = slices.Delete(row, column, column+1)
		}
	}
}

// RequestDetail writes all that is known of one request, with its text.
func RequestDetail(w io.Writer, d *analyze.RequestDetail, style page.Style) error {
	p := page.New(style)
	p.Title("Request "+d.ID, page.Origin{Simulated: d.Simulated, Predicted: d.Predicted})
	p.Table(requestFacts(d))
	addJSON(p, "Body", d.Body)
	addJSON(p, "Reply", d.Reply)
	return p.Write(w)
}

// requestFacts returns a row for each thing that is known of a request.
func requestFacts(d *analyze.RequestDetail) *page.Table {
	facts := page.NewFacts()
	facts.Add("sent", sentText(&d.Request))
	facts.Add("phase", string(d.Phase))
	facts.Add("session", d.Session)
	facts.Add("agent", d.Agent)
	facts.Add("depends on", strings.Join(d.DependsOn, ", "))
	facts.Add("think time", optional(d.ThinkTime, human.Duration))
	facts.Add("path", d.Path)
	facts.Add("model", d.Model)
	facts.Add("headers", strings.Join(d.Headers, "; "))
	facts.Add("outcome", outcomeText(&d.Request))
	if d.Status != 0 {
		facts.Add("HTTP status", strconv.Itoa(d.Status))
	}
	facts.Add("error", d.Error)
	facts.Add("finish reason", d.FinishReason)
	facts.Add("input tokens", tokenCount(d.InputTokens, d.Estimated))
	facts.AddLabelled(page.Nested("cached"), optional(d.CachedTokens, human.Count))
	facts.AddLabelled(page.Nested("ideal reuse"), optional(d.IdealReuseTokens, human.Count))
	facts.Add("output tokens", tokenCount(d.OutputTokens, d.Estimated))
	facts.Add("TTFT", optional(d.TTFT, human.Duration))
	facts.Add("TPOT", optional(d.TPOT, human.Duration))
	facts.Add("end-to-end", optional(d.EndToEnd, human.Duration))
	facts.Add("lateness", optional(d.Lateness, human.Duration))
	facts.Rows = slices.DeleteFunc(facts.Rows, func(row page.Row) bool {
		value := row[1].Text
		return value == "" || value == unknown
	})
	return facts
}

func sentText(r *analyze.Request) string {
	text := unknown
	if r.Offset != nil {
		text = human.Duration(*r.Offset) + " after the first"
	}
	if r.SentAt != nil {
		text += ", at " + r.SentAt.Format(time.RFC3339Nano)
	}
	return text
}

// addJSON adds a section with a request's body or reply, which is nil if it was not kept.
func addJSON(p *page.Page, heading string, text json.RawMessage) {
	const indent = "  "
	p.Heading(heading)
	var indented bytes.Buffer
	if err := json.Indent(&indented, text, indent, indent); err != nil {
		p.Code(indent + "not kept")
		return
	}
	for line := range strings.SplitSeq(indent+indented.String(), "\n") {
		p.Code(line)
	}
}
