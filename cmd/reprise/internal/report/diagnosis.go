package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// Diagnosis writes a profile's verdict and findings, and then the tables behind them. A list has at most top rows.
func Diagnosis(w io.Writer, name string, d *analyze.Diagnosis, top int, next Next, style page.Style) error {
	p := page.New(style)
	p.Title(name, page.Origin{Simulated: d.Simulated, Predicted: d.Predicted})
	addCrash(p, d)
	if len(d.GPUs) > 0 {
		addVerdict(p, d)
	} else {
		addVerdictOfRun(p, d)
	}
	addLimitOfRun(p, d.Roofline)
	m := allMoments(d, top)
	drawn := timelineChart(p, d, m)
	addFindings(p, d, m.findings)
	next.add(p)
	// The warnings qualify the findings, and the page is long.
	addWarnings(p, d.Warnings)
	addChartSection(p, "The profile", drawn)
	addChartSection(p, "The hardware's limit", rooflineChart(d.Roofline))
	addSetup(p, d)
	addOneOffs(p, d, m.oneOffs)
	if d.Latency != nil {
		addLatencies(p, d)
	}
	addSteps(p, d, m)
	if len(d.GPUs) > 0 {
		addRoles(p, d)
		addLedgers(p, d)
		addGaps(p, d, m.gaps)
		addHostFunctions(p, d, top)
		addParallel(p, d)
		addSplits(p, d)
		if !d.OnCPU {
			addSyncs(p, d.SyncSites, top)
		}
		addBackPressure(p, d)
		addKernels(p, d, top)
		addProducts(p, d, top)
		addCollectives(p, d, top)
		addRanges(p, d, top)
	}
	return p.Write(w)
}

// gpuTotals sums the ledgers of all the GPUs.
type gpuTotals struct {
	// whole is the window's length times the number of GPUs, and busy the part of it in which they worked.
	whole, busy time.Duration
	// work and idle hold the time of each bucket of that kind.
	work, idle map[string]time.Duration
}

func totalsOf(d *analyze.Diagnosis) gpuTotals {
	totals := gpuTotals{
		whole: (d.To - d.From) * time.Duration(len(d.GPUs)),
		work:  sumBuckets(d.GPUs, busyBuckets),
		idle:  sumBuckets(d.GPUs, idleBuckets),
	}
	for _, gpu := range d.GPUs {
		totals.busy += gpu.Busy
	}
	return totals
}

// addVerdict names the costliest finding, and says how busy the GPUs were and with what.
func addVerdict(p *page.Page, d *analyze.Diagnosis) {
	const muchIdle, muchOpaque = 0.2, 0.2
	p.Lead("Verdict: " + verdictText(d))
	if d.Latency != nil && d.Latency.TTFT != nil {
		p.Lead(contrastText("TTFT", d.Latency.TTFT) + ".")
	}

	if limit := mainPhaseText(d); limit != "" && (len(d.Findings) == 0 || len(d.Roofline) > 0) {
		p.Lead(limit)
	}

	totals := totalsOf(d)
	idle := share(totals.whole-totals.busy, totals.whole)
	if (len(d.Findings) == 0 || d.TooShort) && idle > muchIdle {
		cause := largestFirst(totals.idle)[0]
		p.Paragraph(fmt.Sprintf("%s of the time is idle, and %s is %s. The ledger below says what that means.",
			percent(idle), percentOf(totals.idle[cause], totals.whole), cause))
	}
	opaque := share(totals.work["graph_opaque"], totals.busy)
	if opaque > muchOpaque {
		p.Paragraph(percent(opaque) +
			" of the work is in graphs that were traced without their contents, so faults inside them cannot be seen.")
	}
	p.Paragraph(overviewText(d, totals))
}

func verdictText(d *analyze.Diagnosis) string {
	const whatToRecord = "Warm the engine up, and record 20 steps or more under load."
	var oneOffs time.Duration
	for _, o := range d.OneOffs {
		oneOffs += o.Cost
	}
	totals := totalsOf(d)
	unexplained := totals.idle["unknown"]
	switch {
	case len(d.Findings) > 0:
		text := findingVerdict(d.Findings[0])
		if d.TooShort && d.Findings[0].Basis != analyze.FromRun {
			text += " The profile is too short to judge more. " + whatToRecord
		}
		return text
	case d.TooShort:
		return "too short to judge. The profile has too few steps to compare, and no cost repeats within them. " +
			whatToRecord
	case 2*oneOffs > totals.whole:
		return "too short to judge. Most of the profile is costs that happened only once, as in a cold start. " +
			whatToRecord
	case 5*unexplained > totals.whole:
		return "no fault found, but the profile does not show why the GPU idles for " +
			percentOf(unexplained, totals.whole) + " of the time. Record it with the host's CUDA calls."
	default:
		return "nothing significant. reprise found no recurring fault that costs 2% of the working time or more."
	}
}

func overviewText(d *analyze.Diagnosis, totals gpuTotals) string {
	const maxBuckets = 3
	devices := human.Counted(int64(len(d.GPUs)), "GPU")
	if d.OnCPU {
		devices = human.Counted(int64(len(d.GPUs)), "worker") + " on a CPU"
	}
	text := fmt.Sprintf("%s, busy for %s of the %s window that starts at %s", devices,
		percentOf(totals.busy, totals.whole), human.Duration(d.To-d.From), clockTime(d.From))
	var largest []string
	for _, name := range firstN(largestFirst(totals.work), maxBuckets) {
		largest = append(largest, name+" "+percentOf(totals.work[name], totals.busy))
	}
	if len(largest) > 0 {
		text += ". The largest parts of that work: " + strings.Join(largest, ", ")
	}
	if d.Engine == "" {
		return text + ". Engine: not recognised (--engine names it)."
	}
	return text + ". Engine: " + d.Engine + "."
}

// addSteps adds the kinds of step, and the worst outliers.
func addSteps(p *page.Page, d *analyze.Diagnosis, m moments) {
	steps := d.Steps
	if steps.Count == 0 {
		return
	}
	heading := fmt.Sprintf("%s wholly in the window, found by %s", human.Counted(steps.Count, "step"), steps.Basis)
	if !steps.List[0].Labelled {
		heading += "; their phases are inferred"
	}
	p.Heading(heading)
	table := page.NewTable(page.Left("phase"), page.Left("graph mode"), page.Right("steps"),
		page.Right("batch"), page.Right("tokens"), page.Right("graphs"),
		page.Right("median"), page.Right("longest"), page.Right("total"))
	for i, kind := range steps.Kinds {
		table.Add(kind.Phase, kind.Mode, human.Count(kind.Count),
			rangeText(kind.Requests), rangeText(kind.Tokens), rangeText(kind.GraphLaunches))
		table.EndRowWith(page.Linked(nanoseconds(kind.Time.P50), m.typical[i].link),
			page.Plain(nanoseconds(kind.Time.Max)), page.Plain(human.Duration(kind.Total)))
	}
	p.Table(table)
	for i, outlier := range m.outliers {
		step := steps.Outliers[i]
		text := fmt.Sprintf("  Outlier: the %s step at %s took %s, not the usual %s; most of that is %s.",
			step.Phase, clockTime(step.At), human.Duration(step.Time), human.Duration(step.Usual), step.Cause)
		p.LinkedLine(text, outlier.link)
	}
}

// rangeText writes the least and the most of some counts.
func rangeText(d *analyze.Distribution) string {
	switch {
	case d == nil:
		return unknown
	case d.Min == d.Max:
		return human.Count(d.Min)
	default:
		return human.Count(d.Min) + " to " + human.Count(d.Max)
	}
}
