package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// deviceWord returns what the ledgers of a diagnosis are of.
func deviceWord(d *analyze.Diagnosis) string {
	if d.OnCPU {
		return "worker"
	}
	return "GPU"
}

// hostText names the innermost of what the host was doing, and as much around it as reaches a line of Python.
func hostText(host []string) string {
	const least, most, width = 2, 4, 60
	isPython := func(name string) bool { return strings.Contains(name, ".py(") }
	shown := firstN(host, least)
	if python := slices.IndexFunc(host, isPython); python >= most {
		shown = []string{host[0], host[python]}
	} else if python >= least {
		shown = host[:python+1]
	}
	var names []string
	for _, name := range shown {
		names = append(names, shorten(name, width))
	}
	return cmp.Or(strings.Join(names, " ← "), "not recorded")
}

// hostCell is hostText, with the whole stack on request.
func hostCell(host []string) page.Cell {
	return abridgedCell(hostText(host), strings.Join(host, " ← "))
}

// addOneOffs lists the first of the costs that did not repeat, one for each moment.
func addOneOffs(p *page.Page, d *analyze.Diagnosis, shown []*moment) {
	if len(shown) == 0 {
		return
	}
	p.Heading(fmt.Sprintf("One-off costs, which are not findings (%d of %d)", len(shown), len(d.OneOffs)))
	table := momentTable(d, "cost")
	for i, m := range shown {
		o := d.OneOffs[i]
		addMoment(table, m, o.Cost, o.Cause, o.Host)
	}
	p.Table(table)
}

// addGaps lists the longest idle gaps, one for each moment.
func addGaps(p *page.Page, d *analyze.Diagnosis, shown []*moment) {
	if len(shown) == 0 {
		return
	}
	p.Heading("Longest idle gaps")
	table := momentTable(d, "length")
	for i, m := range shown {
		gap := d.Gaps[i]
		addMoment(table, m, gap.Duration, gap.Cause, gap.Host)
	}
	p.Table(table)
}

// addMoment adds a row to a table of momentTable.
func addMoment(table *page.Table, m *moment, took time.Duration, cause string, host []string) {
	table.AddRow(page.Plain(human.Duration(took)), page.Linked(clockTime(m.at), m.link),
		page.Plain(strconv.Itoa(m.gpu)), page.Plain(cause), hostCell(host))
}

// momentTable returns a table for stretches of time, whose first column has a heading.
func momentTable(d *analyze.Diagnosis, first string) *page.Table {
	return page.NewTable(page.Right(first), page.Right("at"), page.Right(deviceWord(d)), page.Left("cause"),
		page.Left("the host was in"))
}

// addHostFunctions lists the functions for which the GPUs waited longest.
func addHostFunctions(p *page.Page, d *analyze.Diagnosis, top int) {
	shown := firstN(d.HostFunctions, top)
	if len(shown) == 0 {
		return
	}
	p.Heading("Idle time by the host's function")
	table := page.NewTable(page.Right("itself"), page.Right("with its calls"), page.Left("function"))
	for _, function := range shown {
		if function.Self > 0 {
			table.Add(human.Duration(function.Self), human.Duration(function.Total))
			table.EndRowWith(shortenedCell(function.Name, 90))
		}
	}
	p.Table(table)
}
