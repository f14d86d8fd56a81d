package compare

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Measure is a statistic of a metric, over all the requests or a subset. Two are equal if their ids are.
type Measure struct {
	metric *metric
	// percent is the percentile. It is 0 for a mean or a rate.
	percent int
	// subset is nil for all the requests.
	subset *subset
}

// usualPercents are the percentiles that every comparison has of each distribution.
var usualPercents = []int{50, 90, 99}

// ID returns the measure's name, such as "ttft.p99", "throughput" or "later_turns:ttft.mean".
func (m Measure) ID() string {
	id := m.metric.name
	if m.percent > 0 {
		id += ".p" + strconv.Itoa(m.percent)
	} else if !m.metric.isRate() {
		id += ".mean"
	}
	if m.subset != nil {
		id = m.subset.name + ":" + id
	}
	return id
}

// Unit returns what the measure's values are in.
func (m Measure) Unit() Unit {
	return m.metric.unit
}

// HigherIsBetter reports whether a higher value is an improvement.
func (m Measure) HigherIsBetter() bool {
	return m.metric.higherIsBetter
}

// minSamples returns how many samples a verdict needs. A percentile needs one beyond it, so p99 needs 100.
func (m Measure) minSamples() int64 {
	const least = 5
	percentBeyond := 100 - m.percent
	roundedUp := (100 + percentBeyond - 1) / percentBeyond
	return int64(max(least, roundedUp))
}

// Catalog is the measures that a comparison can have, given its options.
type Catalog struct {
	// HasSLO and HasPrice are set if that option was given.
	HasSLO, HasPrice bool
}

// missingFlag returns the flag that a metric needs and that was not given, or "" if there is none.
func (c Catalog) missingFlag(m *metric) string {
	if m.needsSLO && !c.HasSLO {
		return "--slo"
	}
	if m.needsPrice && !c.HasPrice {
		return "--price"
	}
	return ""
}

// Usual returns the measures that are reported without being asked for, in the order of the reports.
func (c Catalog) Usual() []Measure {
	var usual []Measure
	for _, m := range metrics {
		if c.missingFlag(m) != "" {
			continue
		}
		if !m.isRate() {
			for _, percent := range usualPercents {
				usual = append(usual, Measure{metric: m, percent: percent})
			}
		}
		usual = append(usual, Measure{metric: m})
	}
	for _, s := range subsets {
		for _, m := range []*metric{ttft, tpot, endToEnd} {
			usual = append(usual, Measure{metric: m, percent: 50, subset: s})
		}
	}
	return usual
}

// aliases rewrites other names that users know, such as the keys of a summary's JSON.
var aliases = strings.NewReplacer(
	"end_to_end", "e2e",
	"output_tokens_per_s", "throughput",
	"prefill_tokens_per_s", "prefill_speed",
	"failed", "failures",
	"_ns", "",
	".median", ".p50",
)

// ParseMeasure reads an id of the form [SUBSET:]METRIC[.STATISTIC]. A distribution without a statistic stands for its
// median.
func (c Catalog) ParseMeasure(id string) (Measure, error) {
	var m Measure
	var err error
	text := normalizeID(id)
	if subsetName, rest, ok := strings.Cut(text, ":"); ok {
		m.subset, err = findSubset(subsetName)
		if err != nil {
			return Measure{}, err
		}
		text = rest
	}

	name, statistic, _ := strings.Cut(text, ".")
	m.metric = findMetric(name)
	if m.metric == nil {
		return Measure{}, fmt.Errorf("%q is no measure; give one of %s", id, strings.Join(metricNames(), ", "))
	}
	if flag := c.missingFlag(m.metric); flag != "" {
		return Measure{}, fmt.Errorf("%s needs %s", name, flag)
	}
	if m.metric.isRate() && (statistic != "" || m.subset != nil) {
		return Measure{}, fmt.Errorf("%s is one figure for the whole run; give it without a statistic or a subset", name)
	}
	if m.metric.isRate() || statistic == "mean" {
		return m, nil
	}

	percent, ok := parsePercentile(statistic)
	if !ok {
		return Measure{}, fmt.Errorf("%q has no such statistic; give .mean, or .p1 to .p99", id)
	}
	if m.metric == chunkGap && (m.subset != nil || !slices.Contains(usualPercents, percent)) {
		return Measure{}, errors.New("chunk_gap has only .mean, .p50, .p90 and .p99, and only for the whole run")
	}
	m.percent = percent
	return m, nil
}

func normalizeID(id string) string {
	id = strings.ToLower(strings.TrimSpace(id))
	id = strings.ReplaceAll(id, "-", "_")
	return aliases.Replace(id)
}

// parsePercentile reads "p1" to "p99", with or without the "p". It takes the empty string for the median.
func parsePercentile(statistic string) (percent int, ok bool) {
	if statistic == "" {
		return 50, true
	}
	percent, err := strconv.Atoi(strings.TrimPrefix(statistic, "p"))
	return percent, err == nil && percent >= 1 && percent <= 99
}

func findSubset(name string) (*subset, error) {
	for _, s := range subsets {
		if s.name == name {
			return s, nil
		}
	}
	return nil, fmt.Errorf(
		"%q is not a known subset of the requests; give one such as first_turns, later_turns or prompts_1k_to_4k", name)
}

// findMetric returns nil if no metric has that name.
func findMetric(name string) *metric {
	for _, m := range metrics {
		if m.name == name {
			return m
		}
	}
	return nil
}

func metricNames() []string {
	var names []string
	for _, m := range metrics {
		names = append(names, m.name)
	}
	return names
}
