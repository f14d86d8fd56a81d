package target

import (
	"bytes"
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// Sample reads the engine's Prometheus metrics from a route. ok is false if it has none of those that a run keeps.
func (s *Server) Sample(ctx context.Context, route string) (sample traces.EngineSample, ok bool) {
	got, err := s.query(ctx, route, nil)
	if err != nil || got.status != http.StatusOK {
		return traces.EngineSample{}, false
	}
	return s.sampleOf(got.body)
}

// isRouters reports whether a page of metrics is that of a router, which stops serving while it is read.
func (s *Server) isRouters(page []byte) bool { return isRouterPage(page, s.Kind) }

// isRouterPage reports whether a page of metrics is that of a router that passes for a kind of engine.
func isRouterPage(page []byte, kind *engine.Kind) bool {
	isOnPage := func(mark string) bool { return bytes.Contains(page, []byte(mark)) }
	return slices.ContainsFunc(kind.Metrics.RouterMarks, isOnPage)
}

func (s *Server) sampleOf(page []byte) (sample traces.EngineSample, ok bool) {
	sample = parseMetrics(page, &s.Kind.Metrics)
	ok = sample != traces.EngineSample{}
	sample.At = time.Now().UTC()
	return sample, ok
}

// parseMetrics reads a page of metrics. An engine has a series for each replica, so counts are added up and shares are
// averaged.
func parseMetrics(page []byte, names *engine.Metrics) traces.EngineSample {
	values := readValues(page, names)
	sample := traces.EngineSample{
		Queued:           sum(values.first(names.Queued)),
		Running:          sum(values.first(names.Running)),
		KVUse:            mean(values.first(names.KVUse)),
		PrefixHits:       sum(values.first(names.PrefixHits)),
		PrefixQueries:    sum(values.first(names.PrefixQueries)),
		PrefixHitRate:    mean(values.first(names.PrefixHitRate)),
		Preemptions:      sum(values.first(names.Preemptions)),
		Drafts:           sum(values.first(names.Drafts)),
		DraftTokens:      sum(values.first(names.DraftTokens)),
		AcceptedTokens:   sum(values.first(names.AcceptedTokens)),
		AcceptanceRate:   mean(withoutZeros(values.first(names.AcceptanceRate))),
		AcceptanceLength: mean(withoutZeros(values.first(names.AcceptanceLength))),
	}
	inFlight := sum(values.first(names.InFlight))
	if sample.Queued == nil && inFlight != nil && sample.Running != nil {
		sample.Queued = new(max(0, *inFlight-*sample.Running))
	}
	return sample
}

// metricValues holds the values of a metric that may be added up, under the metric's name without any "_total".
type metricValues map[string][]float64

// series is one line of a page of metrics.
type series struct {
	value float64
	// replica holds the labels apart from those of ranks and parts.
	replica string
	// part is the value of the label that divides a total. It is empty on the total.
	part string
}

// readValues reads an engine's metrics from a page. It goes line by line, since the parser gives up on a whole page for
// one flaw, and since most of a page is histograms that are not wanted.
func readValues(page []byte, names *engine.Metrics) metricValues {
	gauges := slices.Concat(names.Queued, names.Running, names.InFlight, names.KVUse, names.PrefixHitRate,
		names.AcceptanceRate, names.AcceptanceLength)
	counters := slices.Concat(names.PrefixHits, names.PrefixQueries, names.Preemptions,
		names.Drafts, names.DraftTokens, names.AcceptedTokens)
	found := map[string][]series{}
	for line := range bytes.Lines(page) {
		nameEnd := bytes.IndexAny(line, "{ ")
		if nameEnd < 0 {
			continue
		}
		name := strings.TrimSuffix(string(line[:nameEnd]), "_total")
		if !slices.Contains(gauges, name) && !slices.Contains(counters, name) {
			continue
		}
		s, ok := parseSeries(line, names)
		if ok {
			found[name] = append(found[name], s)
		}
	}
	values := metricValues{}
	for name, all := range found {
		values[name] = distinctValues(all, slices.Contains(gauges, name))
	}
	return values
}

// distinctValues returns one value for the ranks of a replica, which is their highest. With hasTotals, it leaves out
// the parts of a total. In a counter, the series without a part is one more part.
func distinctValues(all []series, hasTotals bool) []float64 {
	type key struct{ replica, part string }
	highest := map[key]float64{}
	var keys []key
	for _, s := range all {
		k := key{s.replica, s.part}
		before, seen := highest[k]
		if !seen {
			keys = append(keys, k)
		}
		highest[k] = max(before, s.value)
	}
	var values []float64
	for _, k := range keys {
		_, totalIsShown := highest[key{replica: k.replica}]
		if k.part == "" || !hasTotals || !totalIsShown {
			values = append(values, highest[k])
		}
	}
	return values
}

// parseSeries reads one line. ok is false if the line is flawed, or the value is not finite.
func parseSeries(line []byte, names *engine.Metrics) (s series, ok bool) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	// A line whose flaw comes after the value still gives that value.
	families, _ := parser.TextToMetricFamilies(strings.NewReader(string(bytes.TrimSpace(line)) + "\n"))
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			s.value = metric.GetUntyped().GetValue()
			ok = metric.Untyped != nil && !math.IsNaN(s.value) && !math.IsInf(s.value, 0)
			var labels []string
			for _, label := range metric.GetLabel() {
				if label.GetName() == names.PartLabel {
					s.part = label.GetValue()
				} else if !slices.Contains(names.RankLabels, label.GetName()) {
					labels = append(labels, label.GetName()+"="+strconv.Quote(label.GetValue()))
				}
			}
			slices.Sort(labels)
			s.replica = strings.Join(labels, ",")
		}
	}
	return s, ok
}

// withoutZeros drops the readings of replicas that have not speculated.
func withoutZeros(values []float64) []float64 {
	return slices.DeleteFunc(values, func(value float64) bool { return value == 0 })
}

// first returns the values of the first of the metrics that the page has, or nil if it has none of them.
func (m metricValues) first(names []string) []float64 {
	for _, name := range names {
		if values, ok := m[name]; ok {
			return values
		}
	}
	return nil
}

// sum returns the sum of the values, or nil if there are none.
func sum(values []float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	var total float64
	for _, value := range values {
		total += value
	}
	return &total
}

// mean returns the mean of the values, or nil if there are none.
func mean(values []float64) *float64 {
	total := sum(values)
	if total == nil {
		return nil
	}
	return new(*total / float64(len(values)))
}
