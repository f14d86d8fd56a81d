package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// addParallel says how several GPUs worked together.
func addParallel(p *page.Page, d *analyze.Diagnosis) {
	parallel := d.Parallel
	if parallel == nil {
		return
	}
	p.Heading(fmt.Sprintf("Several GPUs: on average %.2f of %d computed at once", parallel.MeanAtWork, len(d.GPUs)))
	if parallel.LateGPU != nil {
		p.Line(fmt.Sprintf("  In collectives, the others waited most for GPU %d.", *parallel.LateGPU))
	}
	if len(parallel.Replicas) > 0 {
		p.Table(replicaTable(parallel.Replicas))
	}
	if len(parallel.Stages) > 0 {
		p.Table(stageTable(parallel.Stages))
		p.Line("  The stages reach " + percent(parallel.Overlap) + " of their possible overlap.")
	}
	if parallel.Proposal != nil {
		p.Paragraph(proposalText(parallel.Proposal))
	}
}

func replicaTable(replicas []analyze.Replica) *page.Table {
	table := page.NewTable(page.Right("replica"), page.Left("GPUs"), page.Left("runs"),
		page.Right("steps"), page.Right("dummy batches"))
	for i, replica := range replicas {
		runs := "by itself"
		if replica.Lockstep {
			runs = "in lockstep"
		}
		table.Add(strconv.Itoa(i), gpuList(replica.GPUs), runs,
			human.Count(replica.Steps), human.Count(replica.DummyBatches))
	}
	return table
}

func gpuList(gpus []int) string {
	var ids []string
	for _, id := range gpus {
		ids = append(ids, strconv.Itoa(id))
	}
	return strings.Join(ids, " ")
}

func stageTable(stages []analyze.Stage) *page.Table {
	table := page.NewTable(page.Right("stage"), page.Left("GPUs"), page.Right("load"), page.Right("bubble"))
	for i, stage := range stages {
		table.Add(strconv.Itoa(i+1), gpuList(stage.GPUs), human.Duration(stage.Load), human.Duration(stage.Bubble))
	}
	return table
}

func proposalText(proposal *analyze.Proposal) string {
	fit := "Whether it fits in each card's memory was not checked"
	if proposal.FitChecked {
		fit = "By the engine's log, it fits in each card's memory"
	}
	return fmt.Sprintf("%s would save about %s. %s.",
		proposal.Setting, human.Duration(proposal.Gain), fit)
}

// addSplits shows where graphs are split, by the profile and by the engine's log.
func addSplits(p *page.Page, d *analyze.Diagnosis) {
	if len(d.Splits) == 0 && d.Scheduler == nil {
		return
	}
	p.Heading("Graph splits")
	if len(d.Splits) > 0 {
		p.Table(splitTable(d.Splits))
		p.Line("  A split's cost is the time that the GPU idles or copies there.")
	}
	if d.Scheduler != nil {
		p.Paragraph(schedulerText(d.Scheduler))
	}
}

func splitTable(kinds []analyze.Splits) *page.Table {
	const maxSites = 3
	table := page.NewTable(page.Left(""), page.Right("a step"),
		page.Right("splits"), page.Right("cost"), page.Right("each"), page.Left("between"))
	for _, kind := range kinds {
		table.Add(kind.Kind, human.Number(kind.PerStep),
			human.Count(kind.Count), human.Duration(kind.Cost), meanTime(kind.Cost, kind.Count))
		for _, site := range firstN(kind.Sites, maxSites) {
			table.AddLabelled(page.Nested(fmt.Sprint("GPU ", site.GPU)), "",
				human.Count(site.Count), human.Duration(site.Cost), meanTime(site.Cost, site.Count))
			table.EndRowWith(abridgedCell(shortSide(site.Before)+" → "+shortSide(site.After),
				splitSide(site.Before)+" → "+splitSide(site.After)))
		}
	}
	return table
}

// splitSide names the kernel on one side of a split, which is empty if it is not known.
func splitSide(kernel string) string {
	return cmp.Or(kernel, "…")
}

func shortSide(kernel string) string {
	return shorten(splitSide(kernel), 36)
}

func meanTime(total time.Duration, count int64) string {
	return human.Duration(total / time.Duration(count))
}

func schedulerText(s *analyze.Scheduler) string {
	text := "By the engine's log:"
	if s.PrefillSplits > 0 {
		text += fmt.Sprintf(" a graph has %d splits in prefill and %d in decode, where %d are usual.",
			s.PrefillSplits, s.DecodeSplits, s.UsualSplits)
	}
	if s.Layers > 0 {
		text += fmt.Sprintf(" %d of %d layers are on a GPU.", s.Offloaded, s.Layers)
	}
	var ops []string
	for _, op := range largestFirst(s.CPUOps) {
		ops = append(ops, fmt.Sprintf("%s ×%d", op, s.CPUOps[op]))
	}
	if len(ops) > 0 {
		text += " On the CPU: " + strings.Join(ops, ", ") + "."
	}
	if s.Pipelining {
		return text + " Pipelining is on."
	}
	return text + " Pipelining is off: " + s.WhyNot + "."
}

// addSyncs lists the costliest places at which the host waited for a GPU.
func addSyncs(p *page.Page, sites []analyze.SyncSite, top int) {
	const maxSites = 6
	if len(sites) == 0 {
		p.Heading("No sync points")
		return
	}
	shown := firstN(sites, min(top, maxSites))
	p.Heading(fmt.Sprintf("Sync points (%d of %s)", len(shown), human.Counted(int64(len(sites)), "site")))
	if len(shown) == 0 {
		return
	}
	table := page.NewTable(page.Right("calls"), page.Right("blocked"), page.Right("idle caused"), page.Left("site"))
	for _, site := range shown {
		place := site.String()
		if site.Hidden {
			place = "(hidden) " + place
		}
		table.Add(human.Count(site.Count), human.Duration(site.Blocked), human.Duration(site.IdleCost))
		table.EndRowWith(shortenedCell(place, 130))
	}
	p.Table(table)
	p.Line("  The GPU works while the host is blocked. A sync costs at most the idle time that it caused.")
}

// addBackPressure explains the calls that look slow only because the GPU's queue was full.
func addBackPressure(p *page.Page, d *analyze.Diagnosis) {
	const noticeable = 0.01 // of the window
	for _, api := range d.APIs {
		mostlyBackPressure := 2*api.BackPressure > api.Total
		if mostlyBackPressure && share(api.Total, d.To-d.From) > noticeable {
			p.Paragraph(fmt.Sprintf("%s averages %s, but %s of that is back-pressure, not launch overhead: "+
				"the GPU's queue was full, so the host was ahead.",
				api.Name, meanTime(api.Total, api.Count), percentOf(api.BackPressure, api.Total)))
		}
	}
}

func addKernels(p *page.Page, d *analyze.Diagnosis, top int) {
	shown := firstN(d.Kernels, top)
	if len(shown) == 0 {
		return
	}
	var all time.Duration
	for _, kernel := range d.Kernels {
		all += kernel.Total
	}
	noun := "kernel"
	if d.OnCPU {
		noun = "operator"
	}
	table := page.NewTable(page.Right("total"), page.Right("of "+noun+"s"), page.Right("runs"),
		page.Right("mean"), page.Left("category"), page.Left(noun))
	for _, kernel := range shown {
		table.Add(human.Duration(kernel.Total), percentOf(kernel.Total, all), human.Count(kernel.Count),
			meanTime(kernel.Total, kernel.Count), kernel.Category)
		table.EndRowWith(abridgedCell(shorten(kernel.ShortName, 64), kernel.Name))
	}
	remark := "graph launches: " + human.Count(d.GraphLaunches)
	if d.OnCPU {
		remark = "each without the operators that it calls"
	}
	p.Heading(fmt.Sprintf("Top %ss (%d of %d; %s of %s time has no category; %s)",
		noun, len(shown), len(d.Kernels), percent(d.UnknownKernelShare), noun, remark))
	p.Table(table)
}

func addRanges(p *page.Page, d *analyze.Diagnosis, top int) {
	const maxRanges = 8
	ranges := d.Ranges
	shown := firstN(ranges, min(top, maxRanges))
	if len(shown) == 0 {
		return
	}
	table := page.NewTable(page.Right(deviceWord(d)), page.Right("host"), page.Right("count"), page.Left("range"))
	for _, r := range shown {
		table.Add(human.Duration(r.GPU), human.Duration(r.Host), human.Count(r.Count))
		table.EndRowWith(shortenedCell(r.Name, 80))
	}
	p.Heading(fmt.Sprintf("Ranges, by the GPU work launched inside them (%d of %d)",
		len(shown), len(ranges)))
	p.Table(table)
}
