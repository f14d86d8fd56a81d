package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/traces"
)

func estimatedCount(tokens *int64, r *analyze.Request) string {
	if tokens != nil && r.Estimated {
		return "~" + Count(*tokens)
	}
	return optional(tokens, Count)
}

// Requests lists the slowest requests of a trace that has total of them.
func Requests(w io.Writer, name string, requests []analyze.Request, total int64, style Style) error {
	p, order := &page{Style: style}, "the slowest"
	if len(requests) > 0 && requests[0].EndToEnd == nil {
		order = "the longest prompts"
	}
	p.title(fmt.Sprintf("%s: %s of %s, %s first", name, Count(int64(len(requests))), Counted(total, "request"), order),
		slices.ContainsFunc(requests, func(r analyze.Request) bool { return r.Simulated }))
	var rows [][]string
	for _, r := range requests {
		rows = append(rows, []string{
			r.ID, optional(r.Offset, Duration), optional(r.EndToEnd, Duration), optional(r.TTFT, Duration), optional(r.TPOT, Duration),
			estimatedCount(r.InputTokens, &r), optional(r.CachedTokens, Count), estimatedCount(r.OutputTokens, &r),
			cmp.Or(string(r.Outcome), unknown), cmp.Or(strings.TrimSuffix(string(r.Phase), string(traces.PhaseMeasured)), unknown), shorten(cmp.Or(r.Session, unknown), 36),
		})
	}
	alignment, header := "lrrrrrrrlll", []string{"id", "sent", "end-to-end", "TTFT", "TPOT", "input", "cached", "output", "outcome", "phase", "session"}
	for column := len(header) - 1; column > 0; column-- { // what no row has takes no room
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] != unknown }) {
			alignment, header = alignment[:column]+alignment[column+1:], slices.Delete(header, column, column+1)
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	p.table(alignment, header, rows)
	return p.writeTo(w)
}

// RequestDetail shows one request whole.
func RequestDetail(w io.Writer, d *analyze.RequestDetail, style Style) error {
	p := &page{Style: style}
	p.title("Request "+d.ID, d.Simulated)
	sent, status := optional(d.Offset, Duration), ""
	if d.Offset != nil {
		sent += " after the first"
	}
	if d.SentAt != nil {
		sent += ", at " + d.SentAt.Format(time.RFC3339Nano)
	}
	if d.Status != 0 {
		status = strconv.Itoa(d.Status)
	}
	rows := [][]string{
		{"sent", sent}, {"phase", string(d.Phase)}, {"session", d.Session}, {"agent", d.Agent},
		{"depends on", strings.Join(d.DependsOn, ", ")}, {"think time", optional(d.ThinkTime, Duration)},
		{"path", d.Path}, {"model", d.Model}, {"headers", strings.Join(d.Headers, "; ")},
		{"outcome", string(d.Outcome)}, {"HTTP status", status}, {"error", d.Error}, {"finish reason", d.FinishReason},
		{"input tokens", estimatedCount(d.InputTokens, &d.Request)}, {"  cached", optional(d.CachedTokens, Count)},
		{"  ideal reuse", optional(d.IdealReuseTokens, Count)}, {"output tokens", estimatedCount(d.OutputTokens, &d.Request)},
		{"TTFT", optional(d.TTFT, Duration)}, {"TPOT", optional(d.TPOT, Duration)},
		{"end-to-end", optional(d.EndToEnd, Duration)}, {"lateness", optional(d.Lateness, Duration)},
	}
	p.table("ll", nil, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" || row[1] == unknown }))
	p.jsonText("Body", d.Body)
	p.jsonText("Reply", d.Reply)
	return p.writeTo(w)
}

func (p *page) jsonText(title string, text json.RawMessage) {
	var indented bytes.Buffer
	if p.heading(title); json.Indent(&indented, text, "  ", "  ") != nil {
		indented.WriteString("not kept")
	}
	for line := range strings.SplitSeq("  "+indented.String(), "\n") {
		p.add(codeBlock, line)
	}
}

// RequestsCSV writes every request, for a spreadsheet. Times are in milliseconds.
func RequestsCSV(w io.Writer, requests iter.Seq2[analyze.Request, error]) error {
	out := csv.NewWriter(w)
	err := out.Write(strings.Fields(`id offset_ms sent_at_iso session agent model path phase outcome http_code error finish_reason
		input_tokens output_tokens cached_tokens ideal_reuse_tokens estimated e2e_ms ttft_ms tpot_ms lateness_ms think_ms simulated`))
	for r, rowErr := range requests {
		if err = cmp.Or(err, rowErr); err != nil {
			return err
		}
		date, status := "", ""
		if r.SentAt != nil {
			date = r.SentAt.Format(time.RFC3339Nano)
		}
		if r.Status != 0 {
			status = strconv.Itoa(r.Status)
		}
		err = out.Write([]string{
			textCell(r.ID), milliseconds(r.Offset), date, textCell(r.Session), textCell(r.Agent), textCell(r.Model), textCell(r.Path),
			textCell(string(r.Phase)), textCell(string(r.Outcome)), status, textCell(r.Error), textCell(r.FinishReason),
			countCell(r.InputTokens), countCell(r.OutputTokens), countCell(r.CachedTokens), countCell(r.IdealReuseTokens), strconv.FormatBool(r.Estimated),
			milliseconds(r.EndToEnd), milliseconds(r.TTFT), milliseconds(r.TPOT), milliseconds(r.Lateness), milliseconds(r.ThinkTime), strconv.FormatBool(r.Simulated),
		})
	}
	out.Flush()
	return cmp.Or(err, out.Error())
}

var (
	// A spreadsheet would take these for a formula, a number, a date or a truth value.
	notText = regexp.MustCompile(`(?i)^\s*([=+\-@'＝＋－＠]|[$(.]?\d[\d\s.,:/%)e+-]*$|(true|false)$|(\d+[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d*$)`)
	// Where the semicolon separates cells, one of these would start a new cell with a formula.
	formulaAfterSeparator = regexp.MustCompile(`;([\s"]*[=+\-@])`)
)

// textCell marks text as text with a leading apostrophe, where it needs that.
func textCell(text string) string {
	if text == "" {
		return ""
	}
	if text = formulaAfterSeparator.ReplaceAllString(Printable(text), ";'$1"); notText.MatchString(text) {
		return "'" + text
	}
	return text
}

func countCell(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

func milliseconds(d *time.Duration) string {
	if d == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*d)/1e6, 'f', -1, 64)
}
