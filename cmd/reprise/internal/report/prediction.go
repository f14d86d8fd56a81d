package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay"
)

// Predictions writes the first engine's prediction for a workload, with the others beside it.
func Predictions(w io.Writer, workload string, all *export.Predictions, style page.Style) error {
	p := page.New(style)
	best := all.Prediction
	p.Title(workload+" at "+best.Load, page.Origin{Predicted: true, Simulated: all.Simulated})
	if best.Sizing == nil {
		p.Lead(latencyVerdict(best))
	} else {
		p.Lead(sizingVerdict(best, len(all.Engines) > 1))
	}
	if doubt := doubtOfPrediction(best); doubt != "" {
		p.Alarm(doubt + " Run this replay to measure what is missing. URL is the address of one replica " +
			setUpText(best) + ":")
		addCommand(p, *all.Measure)
		if best.Fit.Poor {
			p.Paragraph("If the fit stays poor on a quiet machine, the model does not suit this engine. " +
				"Then replay the load itself.")
		}
	}
	if guessed := limitsText(best.Fit.Guessed); guessed != "" {
		p.Alarm("The runs do not state the engine's limits, and the fit guessed " + guessed + " from their latencies. " +
			"Different limits can give the same latencies, so give the true ones before you change any.")
	}
	if best.QueueGrowing && best.Sizing == nil {
		p.Alarm("That is an overload: the queue keeps growing, so a longer trace would wait longer.")
	}
	addRanking(p, all.Engines)
	addPredictedFleet(p, all)
	addPredictedFigures(p, best)
	if best.Sizing != nil {
		addSizing(p, all.Engines)
	}
	addFitChecks(p, &best.Fit)
	if all.Confirm != nil {
		p.Heading("To confirm it")
		p.Paragraph("Put in the address of each replica, " + setUpText(best) + ", and run:")
		addCommand(p, *all.Confirm)
	}
	return finish(w, p, all.Warnings)
}

// addCommand adds a command line, which text sets off by its indent.
func addCommand(p *page.Page, line string) {
	if p.Format == page.Text {
		line = "    " + line
	}
	p.Code(line)
}

// figureOf returns a prediction's range for a figure, or nil if it has none.
func figureOf(p *replay.Prediction, id string) *replay.Range {
	i := slices.IndexFunc(p.Ranges, func(r replay.Range) bool { return r.ID == id })
	if i < 0 {
		return nil
	}
	return &p.Ranges[i]
}

// figureText writes a value in the unit of its figure.
func figureText(id string, value float64) string {
	if id == "throughput" {
		return human.Number(value)
	}
	return nanoseconds(int64(value))
}

// withRange writes a figure with its range in brackets, or a dash for nil.
func withRange(r *replay.Range) string {
	if r == nil {
		return "-"
	}
	return fmt.Sprintf("%s (%s to %s)", figureText(r.ID, r.Value), figureText(r.ID, r.Low), figureText(r.ID, r.High))
}

func replicasText(replicas int) string { return human.Counted(int64(replicas), "replica") }

func latencyVerdict(p *replay.Prediction) string {
	ttft := figureOf(p, "ttft.p50")
	if ttft == nil {
		return fmt.Sprintf("No request would succeed on %s of %s.", replicasText(p.Replicas), p.Engine)
	}
	return fmt.Sprintf("On %s of %s, a typical request would begin its reply after %s and end it after %s%s.",
		replicasText(p.Replicas), p.Engine, withRange(ttft), withRange(figureOf(p, "e2e.p50")), costClause(p))
}

// costClause gives a prediction's costs, after a comma. It is empty without them.
func costClause(p *replay.Prediction) string {
	if p.CostPerMillion == nil {
		return ""
	}
	return fmt.Sprintf(", costing %s per hour (%s per million output tokens)",
		money(*p.CostPerHour), money(*p.CostPerMillion))
}

// money writes an amount with two decimals, or with three digits if it is under a tenth.
func money(amount float64) string {
	if amount < 0.1 {
		return fmt.Sprintf("%.3g", amount)
	}
	return fmt.Sprintf("%.2f", amount)
}

// doubtOfPrediction says why a prediction needs more measuring, or returns "".
func doubtOfPrediction(p *replay.Prediction) string {
	var doubts []string
	if p.Fit.Poor {
		doubts = append(doubts, "the model fits the measured runs poorly")
	}
	if p.Fit.OneLoad {
		doubts = append(doubts, "only one load was measured")
	}
	var beyond []string
	if p.BeyondBatch {
		beyond = append(beyond,
			fmt.Sprintf("batch (%s requests against %s)", human.Count(p.PeakBatch), human.Count(p.Fit.PeakBatch)))
	}
	if p.BeyondContext {
		beyond = append(beyond,
			fmt.Sprintf("context (%s tokens against %s)", human.Count(p.PeakContext), human.Count(p.Fit.PeakContext)))
	}
	if p.BeyondBudget {
		beyond = append(beyond, "token budget")
	}
	if len(beyond) > 0 {
		doubts = append(doubts, "it goes beyond the measured "+listed(beyond))
	}
	if len(doubts) == 0 {
		return ""
	}
	return "Do not rely on this yet: " + listed(doubts) + "."
}

// setUpText says how to start a replica for a prediction. It names only the limits that are to change.
func setUpText(p *replay.Prediction) string {
	changed := func(own, measured *int64) *int64 {
		if own != nil && measured != nil && *own == *measured {
			return nil
		}
		return own
	}
	changes := limitsText(replay.Limits{
		KVTokens:    changed(p.Limits.KVTokens, p.Fit.Limits.KVTokens),
		MaxBatch:    changed(p.Limits.MaxBatch, p.Fit.Limits.MaxBatch),
		BatchTokens: changed(p.Limits.BatchTokens, p.Fit.Limits.BatchTokens),
	})
	if changes == "" {
		return "set up as it was measured"
	}
	return "restarted with " + changes
}

func limitsText(limits replay.Limits) string {
	var parts []string
	add := func(format string, limit *int64) {
		if limit != nil {
			parts = append(parts, fmt.Sprintf(format, human.Count(*limit)))
		}
	}
	add("%s KV tokens", limits.KVTokens)
	add("a batch of up to %s", limits.MaxBatch)
	add("%s tokens a step", limits.BatchTokens)
	return strings.Join(parts, ", ")
}

func addPredictedFleet(p *page.Page, all *export.Predictions) {
	facts := page.NewFacts()
	fleet := replicasText(all.Replicas) + " of " + all.Engine
	if all.Replicas > 1 {
		fleet += ", with " + all.Routing + " routing"
	}
	facts.Add("fleet", fleet)
	facts.Add("each with", limitsText(all.Limits))
	requests := human.Count(all.Requests)
	if all.Failed > 0 {
		requests += ", of which " + human.Count(all.Failed) + " fail"
	}
	facts.Add("requests", requests)
	if all.CachedTokens != nil && all.InputTokens != nil && *all.CachedTokens > 0 {
		facts.Add("cache hits", percentOf(*all.CachedTokens, *all.InputTokens)+" of the input")
	}
	if all.Preemptions > 0 {
		facts.Add("preemptions", human.Count(all.Preemptions))
	}
	if all.Goodput != nil {
		share := optional(all.Goodput.Share, percent)
		if _, asked := trials.SplitRepeats(all.Load); all.Sizing.Repeats > asked {
			share += fmt.Sprintf(
				" when the trace plays once; the fleet is sized for %d plays in a row, as if it kept coming",
				all.Sizing.Repeats,
			)
		}
		facts.Add("within the SLO", share)
	}
	p.Gap()
	p.Table(facts)
}

// predictedLatencies are the latencies that a prediction has, by their ids.
var predictedLatencies = []struct{ id, label string }{{"ttft", "TTFT"}, {"tpot", "TPOT"}, {"e2e", "end-to-end"}}

func addPredictedFigures(p *page.Page, prediction *replay.Prediction) {
	table := page.NewTable(page.Left(""), page.Left("p50"), page.Left("p90"), page.Left("p99"))
	for _, latency := range predictedLatencies {
		at := func(percentile string) string { return withRange(figureOf(prediction, latency.id+percentile)) }
		table.Add(latency.label, at(".p50"), at(".p90"), at(".p99"))
	}
	table.Add("output tokens/s", withRange(figureOf(prediction, "throughput")))
	p.Heading(
		fmt.Sprintf(
			"Predicted figures, with ranges that should contain the true value %.0f%% of the time",
			100*prediction.Coverage,
		),
	)
	p.Table(table)
}

// addFitChecks shows how far the model was from measurements that it had not seen.
func addFitChecks(p *page.Page, fit *replay.Fit) {
	ids := []string{"ttft.p50", "ttft.p90", "tpot.p50", "e2e.p50", "e2e.p90", "throughput"}
	table := page.NewTable(
		page.Left("left out of the fit"),
		page.Right("requests"),
		page.Right("TTFT p50"),
		page.Right("p90"),
		page.Right("TPOT p50"),
		page.Right("end-to-end p50"),
		page.Right("p90"),
		page.Right("tokens/s"),
	)
	for i, check := range fit.Checks {
		isAlike := func(other replay.FitCheck) bool { return other.Load == check.Load && other.Half == check.Half }
		if slices.ContainsFunc(fit.Checks[:i], isAlike) {
			continue
		}
		var figures []replay.CheckedFigure
		for _, other := range fit.Checks {
			if isAlike(other) {
				figures = append(figures, other.Figures...)
			}
		}
		label := "all of " + check.Load
		if check.Half {
			label = "either half of " + check.Load
		}
		cells := []string{human.Count(int64(check.Requests))}
		for _, id := range ids {
			cells = append(cells, worstErrorText(figures, id))
		}
		table.Add(shorten(label, 44), cells...)
	}
	var loads []string
	for _, load := range fit.Loads {
		loads = append(loads, load.Load)
	}
	p.Heading("The model's largest errors on requests that it had not seen")
	p.Table(table)
	p.Paragraph(
		fmt.Sprintf("It was fitted to %s. A step with one request takes %s, and each token of a long prompt %s.",
			listed(loads), human.Duration(fit.DecodeStep), human.Duration(fit.PrefillToken)),
	)
}

// worstErrorText gives the largest error of a figure, or a dash if it was not measured.
func worstErrorText(figures []replay.CheckedFigure, id string) string {
	var points []float64
	for _, f := range figures {
		if f.ID == id {
			points = append(points, math.Round(100*(f.Predicted/f.Measured-1)))
		}
	}
	if len(points) == 0 {
		return "-"
	}
	worst := slices.MaxFunc(points, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	if worst == 0 {
		return "0%"
	}
	return fmt.Sprintf("%+.0f%%", worst)
}
