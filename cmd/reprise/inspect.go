package main

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/report"
	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// listedRequests is how many requests or sessions a list has, unless --top says otherwise.
const listedRequests = 20

type inspectFlags struct {
	analyze.SummaryOptions
	asJSON, asCSV bool
	// list asks for the slowest requests in place of the summary.
	list bool
	// sessions asks for the longest sessions in place of the summary.
	sessions bool
	// top is how many to list. Zero means the default.
	top int
	// request, unless empty, is the id of the one request to show.
	request string
	reports reportFlags
	trial   trials.Choice
	input   *input
}

func inspectCommand() command {
	return command{
		name:      "inspect",
		arguments: "TRACE [FLAGS]",
		summary:   "picture one trace: its workload, cache needs and latency",
		doing:     "going through the requests",
		details: "TRACE is a folder written by capture or replay, even one that is still being written,\n" +
			"or anything that convert reads.",
		examples: `  reprise inspect prod/
  reprise inspect runs/vllm --slo ttft=500ms,tpot=50ms --json
  reprise inspect prod/ --html workload.html
  reprise inspect prod/ --sessions
  reprise inspect prod/ --requests
  reprise inspect prod/ --requests --csv > requests.csv`,
		define: defineInspect,
	}
}

func defineInspect(flags *pflag.FlagSet) action {
	f := &inspectFlags{}
	defineJSON(flags, &f.asJSON)
	defineSLO(flags, &f.SummaryOptions)
	flags.BoolVar(&f.list, "requests", false, "list requests instead, the slowest first")
	flags.BoolVar(&f.sessions, "sessions", false,
		"list sessions instead, the longest first, with where their time went")
	flags.IntVar(&f.top, "top", 0, "how many to list (default 20, or all with --json)")
	flags.BoolVar(&f.asCSV, "csv", false,
		"list every request as CSV, in arrival order, or every session with --sessions")
	flags.StringVar(&f.request, "request", "", "show the request with this `id` whole, with its text")
	f.reports.define(flags)
	defineTrial(flags, &f.trial.Workload, &f.trial.Load)
	f.input = defineInput(flags)
	return func(ctx context.Context, c *console, args []string) error {
		if err := f.check(args); err != nil {
			return err
		}
		trace, err := f.input.open(ctx, c, args[0])
		if err != nil {
			return err
		}
		defer collectOftenFor(30, trace)()
		err = f.show(c, args[0], trace)
		return errors.Join(err, trace.Close())
	}
}

// check reports the first mistake in the command line.
func (f *inspectFlags) check(args []string) error {
	csvConflicts := f.asCSV && (f.asJSON || f.top != 0)
	requestConflicts := f.request != "" && (f.list || f.asCSV)
	switch {
	case len(args) != 1:
		return usage("give one trace")
	case f.sessions && (f.list || f.request != ""):
		return usage("choose one of --sessions, --requests and --request ID")
	case f.sessions && csvConflicts:
		return usage("--csv lists every session, and goes without --json and --top")
	case csvConflicts || requestConflicts:
		return usage("choose one of --requests, --requests --csv and --request ID")
	case f.top < 0 || (f.top > 0 && !f.list && !f.sessions):
		return usage("--top takes a number above 0, and goes with --requests or --sessions")
	case f.asCSV && (f.reports.html != "" || f.reports.markdown != ""):
		return usage("--csv goes without --html and --markdown")
	}
	return f.reports.check(args)
}

// show prints what the flags ask for: one request, a list of requests or sessions, or summaries.
func (f *inspectFlags) show(c *console, name string, trace *traces.Trace) error {
	switch {
	case f.request != "":
		return f.showRequest(c, trace)
	case f.sessions:
		return f.showSessions(c, name, trace)
	case f.list || f.asCSV:
		return f.showList(c, name, trace)
	default:
		return f.showSummaries(c, name, trace)
	}
}

func (f *inspectFlags) showRequest(c *console, trace *traces.Trace) error {
	defer c.warn(trace.Warnings()...)
	detail, err := analyze.Detail(trace, f.request)
	if err != nil {
		return err
	}
	return present(c, f.reports, f.asJSON, detail, func(w io.Writer, style page.Style) error {
		return report.RequestDetail(w, detail, style)
	})
}

// showList lists the requests of one trial: all of them as CSV, or else the slowest.
func (f *inspectFlags) showList(c *console, name string, trace *traces.Trace) error {
	trial, err := f.trial.One(trace)
	if err != nil {
		return err
	}
	defer c.warn(trial.Warnings()...)
	if f.asCSV {
		return export.RequestsCSV(c.stdout, analyze.Requests(trial))
	}
	requests, err := report.Slowest(analyze.Requests(trial), f.listLength())
	if err != nil {
		return err
	}
	total, _ := trial.Extent()
	return present(c, f.reports, f.asJSON, requests, func(w io.Writer, style page.Style) error {
		return report.Requests(w, name, requests, total, style)
	})
}

// showSessions lists the sessions of one trial: all of them as CSV, or else the longest.
func (f *inspectFlags) showSessions(c *console, name string, trace *traces.Trace) error {
	trial, err := f.trial.One(trace)
	if err != nil {
		return err
	}
	defer c.warn(trial.Warnings()...)
	sessions, err := analyze.Sessions(trial)
	if err != nil {
		return err
	}
	if f.asCSV {
		return export.SessionsCSV(c.stdout, sessions)
	}
	listed := sessions[:min(len(sessions), f.listLength())]
	return present(c, f.reports, f.asJSON, listed, func(w io.Writer, style page.Style) error {
		return report.Sessions(w, name, sessions, analyze.Requests(trial), len(listed), style)
	})
}

func (f *inspectFlags) listLength() int {
	switch {
	case f.top > 0:
		return f.top
	case f.asJSON:
		return math.MaxInt
	default:
		return listedRequests
	}
}

func (f *inspectFlags) showSummaries(c *console, name string, trace *traces.Trace) error {
	chosen, err := f.trialsToSummarize(trace)
	if err != nil {
		return err
	}
	var all []report.Inspected
	var warnings []string
	for _, trial := range chosen {
		summary, err := analyze.Summarize(trial, f.SummaryOptions)
		if err != nil {
			return err
		}
		all = append(all, report.Inspected{Summary: summary, Trace: trial})
		warnings = appendNew(warnings, summary.Warnings)
	}
	if len(all) == 1 && !f.input.isSet() {
		all[0].Next = nextAfterSummary(name, all[0].Summary, f.trial)
	}
	defer c.warn(warnings...)
	return present(c, f.reports, f.asJSON, all[0].Summary, func(w io.Writer, style page.Style) error {
		return report.Summaries(w, name, all, warnings, style)
	})
}

// trialsToSummarize returns the trials that the flags choose. JSON has room for only one.
func (f *inspectFlags) trialsToSummarize(trace *traces.Trace) ([]*traces.Trace, error) {
	if !f.asJSON {
		return f.trial.All(trace)
	}
	trial, err := f.trial.One(trace)
	if err != nil {
		return nil, err
	}
	return []*traces.Trace{trial}, nil
}

// appendNew appends the warnings of a trial that no earlier trial gave.
func appendNew(earlier, warnings []string) []string {
	all := earlier
	for _, warning := range warnings {
		if !slices.Contains(earlier, warning) {
			all = append(all, warning)
		}
	}
	return all
}
