package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// stored returns the path of a file that a real tool wrote.
func stored(name string) string { return testenv.Testdata("inputs/imports/" + name) }

// opened imports a path, and returns its rows and its warnings as one text.
func opened(t *testing.T, path string) ([]traces.Row, string) {
	t.Helper()
	rows, warnings, err := read(path, importer.Options{})
	testenv.Check(t, err)
	return rows, strings.Join(warnings, "\n")
}

// totals sums the counts that the sources of some rows gave.
type totals struct {
	requests, failed, input, output, cached int64
}

func totalsOf(rows []traces.Row) (sum totals) {
	for _, row := range rows {
		usage := row.Reply.Usage
		sum.requests++
		if row.Reply.Outcome == traces.Failed {
			sum.failed++
		}
		if !usage.InputEstimated {
			sum.input += usage.Input.Value
		}
		if !usage.OutputEstimated {
			sum.output += usage.Output.Value
		}
		sum.cached += usage.Cached.Value
	}
	return sum
}

// threads counts the sessions and the sub-agents of some rows.
func threads(rows []traces.Row) (sessions, subAgents int) {
	var linker link.Linker
	seen := map[[2]string]bool{}
	for _, row := range rows {
		links := linker.Add(&row)
		for _, key := range [][2]string{{links.Session, ""}, {links.Session, links.Agent}} {
			switch {
			case seen[key]:
			case key[1] == "":
				sessions++
			default:
				subAgents++
			}
			seen[key] = true
		}
	}
	return sessions, subAgents
}

// reuses returns the ideal reuse of each row.
func reuses(rows []traces.Row) (tokens []int64) {
	var cache link.Cache
	for _, row := range rows {
		tokens = append(tokens, cache.Add(&row).Value)
	}
	return tokens
}

type metric func(*traces.Row) traces.Optional[time.Duration]

var latencies = [...]metric{(*traces.Row).TTFT, (*traces.Row).TPOT, (*traces.Row).EndToEnd}

// milliseconds returns the known values of a metric over the successful, measured rows, in ascending order.
func milliseconds(rows []traces.Row, of metric) (values []float64) {
	for _, row := range rows {
		if value := of(&row); value.Valid && row.Succeeded() && row.Trial.Phase != traces.PhaseWarmup {
			values = append(values, value.Value.Seconds()*1000)
		}
	}
	slices.Sort(values)
	return values
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value / float64(len(values))
	}
	return sum
}

// median interpolates, as load tools do.
func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// outline shows what a row says of its request, apart from any text. What is not known is a dash.
func outline(row traces.Row) string {
	count := func(n traces.Optional[int64]) string {
		if !n.Valid {
			return "-"
		}
		return fmt.Sprint(n.Value)
	}
	length := func(d traces.Optional[time.Duration]) string {
		if !d.Valid {
			return "-"
		}
		return d.Value.String()
	}
	usage := row.Reply.Usage
	return strings.Join(strings.Fields(fmt.Sprintf("in %s out %s cached %s ttft %s end %s %s %s %s",
		count(usage.Input), count(usage.Output), count(usage.Cached), length(row.TTFT()), length(row.EndToEnd()),
		row.Reply.Outcome, row.Order.SessionHint, row.Request.Model)), " ")
}

func checkOutlines(t *testing.T, rows []traces.Row, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		got = append(got, outline(row))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
