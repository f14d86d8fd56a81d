package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/reprise/reprise/cmd/reprise/internal/report/chart"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/replay"
)

// sizingVerdict says in one sentence what it takes to meet the SLO.
func sizingVerdict(p *replay.Prediction, hasRivals bool) string {
	s := p.Sizing
	switch {
	case !s.Sustained && s.Fewest == nil && hasRivals:
		return fmt.Sprintf("No engine meets the SLO with any number of replicas: even on %d of %s, %s.",
			p.Replicas, p.Engine, s.Reason)
	case !s.Sustained && s.Fewest == nil:
		return fmt.Sprintf("No number of replicas of %s meets the SLO: even on %d, %s.", p.Engine, p.Replicas, s.Reason)
	case !s.Sustained:
		return fmt.Sprintf("%s of %s would miss the SLO if this traffic kept coming, as %s; it takes %s.",
			replicasText(p.Replicas), p.Engine, s.Reason, fewestText(&s.Size))
	case s.Fewest != nil && *s.Fewest < p.Replicas:
		return fmt.Sprintf("%s of %s would meet the SLO%s%s; %s would do.",
			replicasText(p.Replicas), p.Engine, costClause(p), headroomClause(s), fewestText(&s.Size))
	}
	subject := p.Engine
	if hasRivals && p.CostPerHour != nil {
		subject += " costs least, and"
	} else if hasRivals {
		subject += " does best, and"
	}
	needed := replicasText(p.Replicas)
	if spread := spreadText(&s.Size); spread != "" {
		needed += " (" + spread + ")"
	}
	return fmt.Sprintf(
		"%s needs %s to meet the SLO for as long as this traffic keeps coming%s%s.",
		subject,
		needed,
		costClause(p),
		headroomClause(s),
	)
}

// headroomClause says how much more traffic a fleet that sustains its own would take, after a comma.
func headroomClause(s *replay.Sizing) string {
	switch {
	case s.HeadroomIsMore:
		return fmt.Sprintf(", with room for over %.3g times the traffic", s.Headroom.Value)
	case s.Headroom.Value < 1.02:
		return ", with no room for more traffic"
	case s.Headroom.Value >= 2:
		return fmt.Sprintf(", with room for %.1f times the traffic", s.Headroom.Value)
	default:
		return fmt.Sprintf(", with room for %.0f%% more traffic", 100*(s.Headroom.Value-1))
	}
}

// spreadText gives the range of a number of replicas, or "" if that is only the number.
func spreadText(size *replay.Size) string {
	switch {
	case size.Fewest == nil || size.FewestLow == nil:
		return ""
	case size.FewestHigh == nil:
		return "or perhaps no number will do"
	case *size.FewestLow == *size.FewestHigh:
		return ""
	default:
		return fmt.Sprintf("%d to %d", *size.FewestLow, *size.FewestHigh)
	}
}

func fewestText(size *replay.Size) string {
	if spread := spreadText(size); spread != "" {
		return countOrNone(size.Fewest) + " (" + spread + ")"
	}
	return countOrNone(size.Fewest)
}

func countOrNone(replicas *int) string {
	if replicas == nil {
		return "none will do"
	}
	return strconv.Itoa(*replicas)
}

func headroomText(s *replay.Sizing) string {
	if s.Headroom == nil {
		return "-"
	}
	if s.HeadroomIsMore {
		return fmt.Sprintf("over %.3g", s.Headroom.Value)
	}
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.Headroom.Value, s.Headroom.Low, s.Headroom.High)
}

// addRanking sets several engines side by side.
func addRanking(p *page.Page, all []*replay.Prediction) {
	if len(all) < 2 {
		return
	}
	table := page.NewTable(page.Left(""), page.Left("TTFT p50"), page.Left("TPOT p50"), page.Left("end-to-end p50"))
	if all[0].Sizing != nil {
		table = page.NewTable(page.Left(""), page.Left("fewest replicas"), page.Left("routing"), page.Right("an hour"),
			page.Right("1M tokens"), page.Left("most traffic"))
	}
	table.AddColumns(page.Remarks())
	for _, e := range all {
		remark := ""
		if doubtOfPrediction(e) != "" {
			remark = "needs more measuring"
		}
		s := e.Sizing
		switch {
		case s == nil:
			table.Add(e.Engine, withRange(figureOf(e, "ttft.p50")), withRange(figureOf(e, "tpot.p50")),
				withRange(figureOf(e, "e2e.p50")), remark)
		case s.Sustained:
			table.Add(e.Engine, fewestText(&s.Size), e.Routing, optional(e.CostPerHour, money),
				optional(e.CostPerMillion, money), headroomText(s), remark)
		default:
			table.Add(e.Engine, fewestText(&s.Size), "-", "-", "-", "-", remark)
		}
	}
	p.Gap()
	p.Table(table)
}

// addSizing adds the first engine's settings and its needs at other loads, and draws those of all.
func addSizing(p *page.Page, all []*replay.Prediction) {
	s := all[0].Sizing
	if len(s.Curve) == 0 {
		return
	}
	curve := page.NewTable(page.Right("traffic"), page.Left(""), page.Left("fewest replicas"))
	if s.CostPerHour != nil {
		curve.AddColumns(page.Right("an hour"))
	}
	for _, size := range s.Curve {
		cells := []string{size.Load, fewestText(&size)}
		if s.CostPerHour != nil {
			cells = append(cells, optional(size.CostPerHour, money))
		}
		curve.Add(fmt.Sprintf("%gx", size.Multiple), cells...)
	}
	p.Heading("Replicas against traffic")
	if p.ShowsCharts() {
		replicas := func(size *replay.Size) *float64 { return new(float64(*size.Fewest)) }
		cost := func(size *replay.Size) *float64 { return size.CostPerHour }
		p.Charts(
			sizingChart("Fewest replicas within the SLO", chart.Quantity{Name: "replicas", Whole: true}, all, replicas),
			sizingChart("Cost within the SLO", chart.Quantity{Name: "cost for an hour"}, all, cost))
	}
	p.Table(curve)
	p.Paragraph("The most that the predicted fleet sustains, as a multiple of the traffic: " + headroomText(s) + ".")

	// One replica is routed to alike by every policy.
	differs := func(c replay.Candidate) bool { return limitsText(c.Limits) != limitsText(s.Tried[0].Limits) }
	if len(s.Tried) == 1 || all[0].Replicas == 1 && !slices.ContainsFunc(s.Tried, differs) {
		return
	}
	tried := page.NewTable(page.Left("routing"), page.Left("each replica"), page.Right("fewest replicas"))
	for _, c := range s.Tried {
		tried.Add(c.Routing, limitsText(c.Limits), countOrNone(c.Fewest))
	}
	p.Heading("Settings that were tried, the best first")
	p.Table(tried)
}

// sizingChart draws a line for each engine, through the sizes at which some number of replicas will do.
func sizingChart(
	title string,
	y chart.Quantity,
	all []*replay.Prediction,
	valueOf func(*replay.Size) *float64,
) *chart.Chart {
	var lines []chart.Series
	for i, e := range all {
		line := chart.Series{Name: e.Engine, Colour: page.Engine(i + 1).Colour(), Mark: chart.Path}
		for _, size := range e.Sizing.Curve {
			if size.Fewest != nil && valueOf(&size) != nil {
				line.Add(size.Multiple, *valueOf(&size))
				line.Labels = append(line.Labels, size.Load+", replicas: "+fewestText(&size))
			}
		}
		lines = append(lines, line)
	}
	return chart.XY(title, chart.Quantity{Name: "times the traffic"}, y, lines...)
}
