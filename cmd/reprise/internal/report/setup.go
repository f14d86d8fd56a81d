package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/traces"
)

// settings lists the rows of an engine's setup, apart from its quantization. A text is empty if it is not known.
var settings = []struct {
	name string
	text func(*traces.Setup) string
}{
	{"KV cache, in tokens", func(s *traces.Setup) string { return ifKnown(s.KVTokens, human.Count) }},
	{"requests at once", func(s *traces.Setup) string { return ifKnown(s.MaxBatch, human.Count) }},
	{"tokens in a step", func(s *traces.Setup) string { return ifKnown(s.BatchTokens, human.Count) }},
	{"tokens in a micro-batch", func(s *traces.Setup) string { return ifKnown(s.MicroBatchTokens, human.Count) }},
	{"context", func(s *traces.Setup) string { return ifKnown(s.ContextTokens, human.Count) }},
	{"prefix caching", func(s *traces.Setup) string { return ifKnown(s.PrefixCaching, onOrOff) }},
	{"chunked prefill", func(s *traces.Setup) string { return ifKnown(s.ChunkedPrefill, onOrOff) }},
	{"CUDA graphs", func(s *traces.Setup) string { return ifKnown(s.Graphs, onOrOff) }},
	{"KV type", func(s *traces.Setup) string { return ifKnown(s.KVType, strings.TrimSpace) }},
	{"attention", func(s *traces.Setup) string { return ifKnown(s.Attention, strings.TrimSpace) }},
	{"speculation", func(s *traces.Setup) string { return ifKnown(s.Speculation, strings.TrimSpace) }},
	{"weights on the CPU", func(s *traces.Setup) string { return ifKnown(s.CPUWeightShare, percent) }},
}

// ifKnown formats a value, or returns "" if it is nil.
func ifKnown[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// addCrash leads with the cause of a crash, if there was one.
func addCrash(p *page.Page, d *analyze.Diagnosis) {
	if d.Setup.Crash == nil {
		return
	}
	p.Alarm("The engine crashed: " + strings.TrimSuffix(*d.Setup.Crash, ".") + ".")
	if d.CrashAdvice != "" {
		p.Paragraph(d.CrashAdvice)
	}
}

// addVerdictOfLog gives the verdict of a log that comes alone, and has no finding.
func addVerdictOfLog(p *page.Page, d *analyze.Diagnosis) {
	switch {
	case d.Setup.Crash != nil:
	case len(d.Slowdowns) > 0:
		p.Lead("Verdict: the log shows no crash, and " + human.Counted(int64(len(d.Slowdowns)), "slowdown") + ".")
	default:
		p.Lead("Verdict: the log shows no crash, and nothing that reprise knows to cost speed.")
	}
}

// addSetup adds what the log shows to cost speed, and the settings that are known.
func addSetup(p *page.Page, d *analyze.Diagnosis) {
	if len(d.Slowdowns) > 0 {
		p.Heading("What costs speed, by the log")
	}
	for _, s := range d.Slowdowns {
		p.Bullet(fmt.Sprintf("%s %s  [%s, line %d]", s.Text, s.Advice, s.ID, s.Line))
	}

	var rows [][2]string
	for _, setting := range settings {
		rows = append(rows, [2]string{setting.name, setting.text(&d.Setup)})
	}
	rows = append(rows, [2]string{"quantization", ifKnown(d.Setup.Quantization, strings.TrimSpace)})
	if d.Speculation != nil {
		rows = append(rows, [2]string{"drafts", speculationText(d.Speculation)})
	}
	rows = slices.DeleteFunc(rows, func(row [2]string) bool { return row[1] == "" })
	if len(rows) > 0 {
		p.Heading(strings.TrimSuffix("Setup of "+engineName(d.Engine), " of "))
		table := page.NewFacts()
		for _, row := range rows {
			table.Add(row[0], row[1])
		}
		p.Table(table)
	}
	// With a profile, the section on splits has this. A log without its graphs may not show that they are pipelined.
	s := d.Scheduler
	if s != nil && s.Layers > 0 && (s.PrefillSplits > 0 || s.Pipelining) && len(d.GPUs) == 0 {
		p.Gap()
		p.Paragraph(schedulerText(s))
	}
}

func speculationText(s *analyze.Speculation) string {
	var parts []string
	if s.AcceptanceRate != nil {
		parts = append(parts, "acceptance rate "+percent(*s.AcceptanceRate))
	}
	if s.AcceptanceLength != nil {
		parts = append(parts, "acceptance length "+human.Number(*s.AcceptanceLength))
	}
	text := strings.Join(parts, ", ")
	if s.Sampled {
		return text + " (sampled)"
	}
	return text
}
