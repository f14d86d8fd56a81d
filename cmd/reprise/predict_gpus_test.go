package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/testenv"
)

// judgedFigures are the keys by which a prediction is judged, with their ids and the most that their median error may
// be.
var judgedFigures = []struct {
	key, id string
	target  float64
}{
	{"ttft_ns.p50", "ttft.p50", 0.15},
	{"tpot_ns.p50", "tpot.p50", 0.05},
	{"e2e_ns.p50", "e2e.p50", 0.05},
	{"output_tokens_per_s", "throughput", 0.05},
}

// sweptLoad is one load of a public sweep.
type sweptLoad struct {
	// path is what a prediction is given, and truth the same load with all that its tool recorded.
	path, truth string
	// level is its requests a second, or its clients. flags say how it was sent, if its file does not.
	level float64
	flags []string
}

// guideLLMSweep returns each load as a table with only times, lengths, TTFT and latency.
func guideLLMSweep(t *testing.T, name string, loads ...string) []sweptLoad {
	t.Helper()
	var sweep []sweptLoad
	for _, load := range loads {
		path := testenv.Data(t, "results/"+name)
		truth := converted(t, ".parquet", path, "--load", load)
		rows := testenv.Rows(t, truth)
		table := "timestamp,input_tokens,output_tokens,ttft_s,latency_s\n"
		for _, row := range rows {
			table += fmt.Sprintf(
				"%.6f,%d,%d,%.6f,%.6f\n",
				float64(row.Time.Sent)/1e9,
				row.Reply.Usage.Input.Value,
				row.Reply.Usage.Output.Value,
				row.TTFT().Value.Seconds(),
				row.EndToEnd().Value.Seconds(),
			)
		}
		span := float64(rows[len(rows)-1].Time.Sent-rows[0].Time.Sent) / 1e9
		path = testenv.Write(t, load+".csv", []byte(table))
		sweep = append(sweep, sweptLoad{path: path, truth: truth, level: float64(len(rows)-1) / span})
	}
	return sweep
}

func genAIBenchSweep(t *testing.T) []sweptLoad {
	t.Helper()
	var sweep []sweptLoad
	for clients := 2; clients <= 64; clients *= 2 {
		path := glob(t, testenv.Data(t, "results/genai-bench-h100"), fmt.Sprintf("*concurrency_%d_*", clients))[0]
		sweep = append(sweep, sweptLoad{path, path, float64(clients), []string{"--concurrency", strconv.Itoa(clients)}})
	}
	return sweep
}

// errorTally collects the absolute errors of each of the judged figures.
type errorTally [4][]float64

func (e *errorTally) String() string {
	var medians []string
	for _, errors := range e {
		medians = append(medians, fmt.Sprintf("%.1f / %.0f", 100*percentile.Of(errors, 50), 100*slices.Max(errors)))
	}
	return strings.Join(medians, " | ")
}

// trialOfSweep is what came of predicting the other loads of a sweep from two.
type trialOfSweep struct {
	// nearest takes the nearer of the two loads, and line a straight line through them.
	model, nearest, line errorTally
	// held counts the ranges that held the truth.
	held int
}

// predictOthers fits to the lowest load of a sweep and one more.
func predictOthers(t *testing.T, loads []sweptLoad, second int, limits string) (trial trialOfSweep) {
	t.Helper()
	low, high := loads[0], loads[second]
	ofLow, ofHigh := succeed(t, "inspect", low.truth, "--json"), succeed(t, "inspect", high.truth, "--json")
	for _, asked := range slices.Concat(loads[1:second], loads[second+1:]) {
		command := []string{"predict", asked.path, "--measured", low.path, "--measured", high.path, "--json"}
		predicted := succeed(t, slices.Concat(command, asked.flags, strings.Fields(limits))...)
		measured := succeed(t, "inspect", asked.truth, "--json")
		along := (asked.level - low.level) / (high.level - low.level)
		for i, f := range judgedFigures {
			truth := gjson.Get(measured.stdout, f.key).Num
			a, b := gjson.Get(ofLow.stdout, f.key).Num, gjson.Get(ofHigh.stdout, f.key).Num
			errorOf := func(value float64) float64 { return math.Abs(value/truth - 1) }
			trial.model[i] = append(trial.model[i], errorOf(gjson.Get(predicted.stdout, f.key).Num))
			trial.nearest[i] = append(trial.nearest[i], errorOf(a+math.Round(min(max(along, 0), 1))*(b-a)))
			trial.line[i] = append(trial.line[i], errorOf(a+along*(b-a)))
			stated := gjson.Get(predicted.stdout, `ranges.#(id=="`+f.id+`")`)
			if stated.Get("low").Num <= truth && truth <= stated.Get("high").Num {
				trial.held++
			}
		}
	}
	return trial
}

// The test's log has the table of docs/predicting.md.
func TestPredictionsOfRealGPUs(t *testing.T) {
	t.Parallel()
	var all errorTally
	held := 0
	for _, sweep := range []struct {
		name, limits string
		loads        []sweptLoad
	}{
		{
			"budget 4,096", "--kv-tokens 40592 --max-batch 256 --batch-tokens 4096",
			guideLLMSweep(t, "guidellm-budget-4096", "concurrency=1", "rate=1.95", "rate=2.9", "rate=3.84", "burst=40"),
		},
		{
			"budget 64", "--kv-tokens 44640 --max-batch 32 --batch-tokens 64",
			guideLLMSweep(t, "guidellm-budget-64", "concurrency=1", "rate=0.759", "rate=0.923", "rate=1.09", "burst=40"),
		},
		{"H100", "--max-batch 32", genAIBenchSweep(t)},
	} {
		for _, second := range []int{len(sweep.loads) / 2, len(sweep.loads) - 1} {
			trial := predictOthers(t, sweep.loads, second, sweep.limits)
			t.Logf("%s, from loads 0 and %d\npredict | %v\nnearest | %v\nline | %v",
				sweep.name, second, &trial.model, &trial.nearest, &trial.line)
			held += trial.held
			for i := range all {
				all[i] = append(all[i], trial.model[i]...)
			}
		}
	}
	ranges := len(all) * len(all[0])
	t.Logf("all | %v; %d of %d ranges held the truth", &all, held, ranges)
	for i, f := range judgedFigures {
		if median := percentile.Of(all[i], 50); median > f.target {
			t.Errorf("the median error of %s is %.1f%%, want at most %.0f%%", f.id, 100*median, 100*f.target)
		}
	}
	if share := float64(held) / float64(ranges); share < 0.65 || share > 0.95 {
		t.Errorf("%d of %d ranges held the truth, want about 80%%", held, ranges)
	}
}
