package report

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// Preview writes what a replay would send, and how long it would take.
func Preview(w io.Writer, plan replay.Plan, forecasts []replay.Forecast, style page.Style) error {
	p := page.New(style)
	for _, forecast := range forecasts {
		addForecast(p, forecast)
	}
	p.Gap()
	if slices.ContainsFunc(plan.Workloads, func(w replay.Workload) bool { return w.Profile }) {
		p.Line("A short profiled round of each load would follow, which is not counted here.")
	}
	if plan.Resume {
		p.Line("Trials that are complete in the output folder would be skipped, yet are counted here.")
	}
	p.Line("Dry run: nothing was sent. " + totalTimeText(plan, forecasts) +
		". Launching, and replies slower than the recorded ones, add to that.")
	if plan.Settled != nil {
		p.Line("That is for the most rounds that --rounds auto may run. It can stop after the third.")
	}
	searches := func(w replay.Workload) bool { return w.SLO != traces.SLO{} || len(w.SLOPercentiles) > 0 }
	if slices.ContainsFunc(plan.Workloads, searches) {
		p.Line(
			"The search for the SLO adds about five trials to each target's round, and longer ones to confirm a load.",
		)
	}
	return p.Write(w)
}

// addForecast adds a workload's trials, and its first request as each target would get it.
func addForecast(p *page.Page, forecast replay.Forecast) {
	table := page.NewTable(page.Left(""), page.Right("requests"), page.Right("warm-up"),
		page.Right("made up"), page.Right("sessions"),
		page.Right("input tokens"), page.Right("output tokens"), page.Right("longest"), page.Right("takes"))
	for _, level := range forecast.Levels {
		takes := human.Duration(level.Duration)
		if level.Duration == 0 {
			takes = "up to the engine"
		}
		table.Add(level.Load, human.Count(level.Requests), human.Count(level.WarmupRequests),
			human.Count(level.SyntheticRequests), human.Count(level.Sessions),
			human.Count(level.InputTokens), human.Count(level.OutputTokens), human.Count(level.LongestTokens), takes)
	}
	p.Heading(forecast.Workload)
	p.Table(table)
	for _, level := range forecast.Levels {
		if level.Caveat != "" {
			p.Line("  At " + level.Load + ", " + level.Caveat + ".")
		}
	}
	for _, target := range forecast.Targets {
		p.Gap()
		p.Line(fmt.Sprintf("  To %s, if it is %s:", target.Target, engineName(target.Engine)))
		p.Line("    POST " + target.Path + " " + string(abridged(rawjson.Parse(target.Body), 0)))
		for _, change := range target.Changes {
			p.Line("    " + change)
		}
	}
}

// totalTimeText says how long all of a plan's trials would take.
func totalTimeText(plan replay.Plan, forecasts []replay.Forecast) string {
	trialsPerLevel := int64(len(plan.Targets) * max(1, plan.Rounds))
	var total time.Duration
	var trials, untimed int64
	for _, forecast := range forecasts {
		for _, level := range forecast.Levels {
			total += level.Duration * time.Duration(trialsPerLevel)
			trials += trialsPerLevel
			if level.Duration == 0 {
				untimed += trialsPerLevel
			}
		}
	}
	if untimed == trials {
		return fmt.Sprintf("How long %s would take is up to the engine", human.Counted(trials, "trial"))
	}
	text := fmt.Sprintf("%s would take about %s", human.Counted(trials, "trial"), human.Duration(total))
	if untimed > 0 {
		text += ", without those that are up to the engine"
	}
	return text
}

// abridged shortens a JSON value that lies at some depth of a body. It keeps every setting, and only the start of a
// long string or array.
func abridged(v rawjson.Value, depth int) []byte {
	const maxLength, maxDepth = 60, 3
	switch {
	case len(v) <= maxLength:
		return v
	case v.IsString():
		return rawjson.Quote(shorten(v.String(), maxLength))
	case depth > maxDepth:
		return []byte("…")
	case v.IsObject():
		members := v.Object()
		for i := range members {
			members[i].Value = abridged(members[i].Value, depth+1)
		}
		return members.Value()
	default:
		return abridgedArray(v, depth)
	}
}

func abridgedArray(array rawjson.Value, depth int) []byte {
	const maxItems = 2
	var items []rawjson.Value
	for item := range array.Elements() {
		if len(items) == maxItems {
			items = append(items, []byte("…"))
			break
		}
		items = append(items, abridged(item, depth+1))
	}
	return rawjson.Array(items...)
}
