package export

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strconv"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/traces"
)

// RequestsCSV writes a line for each request. Times are in milliseconds, and what is not known is empty.
func RequestsCSV(w io.Writer, requests iter.Seq2[analyze.Request, error]) error {
	out := csv.NewWriter(w)
	if err := out.Write(requestHeader); err != nil {
		return err
	}
	for request, err := range requests {
		if err != nil {
			return err
		}
		if err := out.Write(requestLine(&request)); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

var requestHeader = []string{
	"id", "offset_ms", "sent_at_iso",
	"session", "agent", "model", "path",
	"phase", "outcome", "http_code",
	"error", "finish_reason",
	"input_tokens", "output_tokens", "cached_tokens",
	"ideal_reuse_tokens", "estimated",
	"e2e_ms", "ttft_ms", "tpot_ms",
	"lateness_ms", "think_ms", "simulated", "predicted",
}

// requestLine returns the cells of a request, laid out as requestHeader is.
func requestLine(r *analyze.Request) []string {
	sentAt := ""
	if r.SentAt != nil {
		sentAt = r.SentAt.Format(time.RFC3339Nano)
	}
	httpCode := ""
	if r.Status != 0 {
		httpCode = strconv.Itoa(r.Status)
	}
	return []string{
		textCell(r.ID), millisecondsCell(r.Offset), sentAt,
		textCell(r.Session), textCell(r.Agent), textCell(r.Model), textCell(r.Path),
		textCell(string(r.Phase)), textCell(string(r.Outcome)), httpCode,
		textCell(r.Error), textCell(r.FinishReason),
		countCell(r.InputTokens), countCell(r.OutputTokens), countCell(r.CachedTokens),
		countCell(r.IdealReuseTokens), strconv.FormatBool(r.Estimated),
		millisecondsCell(r.EndToEnd), millisecondsCell(r.TTFT), millisecondsCell(r.TPOT),
		millisecondsCell(r.Lateness), millisecondsCell(r.ThinkTime), strconv.FormatBool(r.Simulated),
		strconv.FormatBool(r.Predicted),
	}
}

// ComparisonCSV writes a line for each measure of each run. A run without measures gets one line, for its status.
func ComparisonCSV(w io.Writer, c *analyze.Comparison) error {
	lines := [][]string{measureHeader}
	for i := range c.Runs {
		run := &c.Runs[i]
		if len(run.Measures) == 0 {
			lines = append(lines, measureLine(run, analyze.Measure{}))
		}
		for _, m := range run.Measures {
			lines = append(lines, measureLine(run, m))
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

var measureHeader = []string{
	"trial", "run", "status", "reason",
	"baseline", "winner", "equal_work",
	"measure", "unit", "value", "samples",
	"median_round", "best_round",
	"ratio", "ratio_low", "ratio_high",
	"verdict", "simulated", "predicted",
}

// measureLine returns the cells of a run's measure, laid out as measureHeader is. The zero measure has no value.
func measureLine(run *analyze.RunSummary, m analyze.Measure) []string {
	status := traces.Complete
	reason := ""
	if run.Replay != nil {
		status = run.Replay.Status
		reason = run.Replay.Reason
	}
	value := ""
	if m.ID != "" {
		value = numberCell(&m.Value)
	}
	return []string{
		textCell(run.Trial), textCell(run.Name), textCell(string(status)), textCell(reason),
		strconv.FormatBool(run.Baseline), strconv.FormatBool(run.Winner), strconv.FormatBool(run.EqualWork),
		m.ID, string(m.Unit), value, countCell(&m.Samples),
		numberCell(m.MedianRound), numberCell(m.BestRound),
		numberCell(m.Ratio), numberCell(m.Low), numberCell(m.High),
		string(m.Verdict), strconv.FormatBool(run.Simulated), strconv.FormatBool(run.Predicted),
	}
}

// These patterns match text that a spreadsheet would take for something else.
const (
	likeFormula = `[=+\-@'＝＋－＠]`
	likeNumber  = `[$(.]?\d[\d\s.,:/%)e+-]*$`
	likeBoolean = `(true|false)$`
	likeDate    = `(\d+[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d*$`
)

var (
	notText = regexp.MustCompile(`(?i)^\s*(` + likeFormula + `|` +
		likeNumber + `|` + likeBoolean + `|` + likeDate + `)`)
	// formulaAfterSemicolon matches what would start a new cell with a formula in a locale that splits at semicolons.
	formulaAfterSemicolon = regexp.MustCompile(`;([\s"]*[=+\-@])`)
)

// textCell keeps a spreadsheet from running or converting text, by putting an apostrophe before it where needed.
func textCell(text string) string {
	if text == "" {
		return ""
	}
	text = formulaAfterSemicolon.ReplaceAllString(human.Printable(text), ";'$1")
	if notText.MatchString(text) {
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

func numberCell(v *float64) string {
	if v == nil {
		return ""
	}
	return strconv.FormatFloat(*v, 'f', -1, 64)
}

func millisecondsCell(d *time.Duration) string {
	if d == nil {
		return ""
	}
	milliseconds := float64(*d) / float64(time.Millisecond)
	return numberCell(&milliseconds)
}
