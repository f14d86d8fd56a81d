package compare

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParseMeasure(t *testing.T) {
	for text, want := range map[string]string{
		"ttft.p99":                  "ttft.p99",
		"ttft":                      "ttft.p50",
		"tpot.1":                    "tpot.p1",
		"e2e.mean":                  "e2e.mean",
		"End-To-End.Median":         "e2e.p50",
		"ttft_ns.p90":               "ttft.p90",
		"output_tokens_per_s":       "throughput",
		"prefill_tokens_per_s.mean": "prefill_speed.mean",
		"failed":                    "failures",
		"chunk_gap.p90":             "chunk_gap.p90",
		"later-turns:tpot.p75":      "later_turns:tpot.p75",
	} {
		if got := parseMeasure(t, text).ID(); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestParseMeasureSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"speed":                  `"speed" is no measure; give one of ttft, ttfo,`,
		"some:ttft":              `"some" is not a known subset of the requests`,
		"ttft.p0":                "no such statistic",
		"ttft.p100":              "no such statistic",
		"ttft.max":               "no such statistic",
		"throughput.p50":         "one figure for the whole run",
		"first_turns:throughput": "one figure for the whole run",
		"chunk_gap.p95":          "chunk_gap has only",
		"first_turns:chunk_gap":  "chunk_gap has only",
		"goodput":                "goodput needs --slo",
		"within_slo":             "within_slo needs --slo",
		"cost":                   "cost needs --price",
	} {
		_, err := Catalog{}.ParseMeasure(text)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave the error %v, want %q", text, err, want)
		}
	}
}

func TestUsualMeasuresFollowTheOptions(t *testing.T) {
	// There are 8 distributions with 4 statistics, 3 rates that need no option, and 7 subsets with 3 medians.
	const always = 8*4 + 3 + 7*3
	for catalog, want := range map[Catalog]int{
		{}:               always,
		{HasSLO: true}:   always + 2,
		{HasPrice: true}: always + 1,
	} {
		if got := len(catalog.Usual()); got != want {
			t.Errorf("%+v has %d measures, want %d", catalog, got, want)
		}
	}
}

func TestEveryUsualMeasureIsFoundByItsID(t *testing.T) {
	for _, m := range fullCatalog.Usual() {
		if got := parseMeasure(t, m.ID()); got != m {
			t.Errorf("%s is read as another measure, %s", m.ID(), got.ID())
		}
	}
}

func TestOnlySpeedsAndHitsAreBetterHigher(t *testing.T) {
	want := []string{"prefill_speed", "user_speed", "throughput", "goodput", "within_slo", "cache_hits"}
	var got []string
	for _, m := range metrics {
		if m.higherIsBetter {
			got = append(got, m.name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPercentileNeedsASampleBeyondIt(t *testing.T) {
	for id, want := range map[string]int64{"e2e.mean": 5, "e2e.p50": 5, "e2e.p90": 10, "e2e.p97": 34, "e2e.p99": 100} {
		if got := parseMeasure(t, id).minSamples(); got != want {
			t.Errorf("%s needs %d samples, want %d", id, got, want)
		}
	}
}
