package batching

import (
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

const ms = time.Millisecond

// waves returns rows of an engine that prefills a token in 0.1 ms, and decodes in 10 ms and 1 ms more for each request.
// So many requests come at once, and are served together, long before the next do.
func waves(count, width int) []traces.Row {
	var rows []traces.Row
	for wave := range count {
		input := 200 + 100*int64(wave%3)
		ttft := 10*ms + time.Duration(int64(width)*input)*ms/10
		step := 10*ms + time.Duration(width)*ms
		for range width {
			row := traces.Row{ID: strconv.Itoa(len(rows))}
			row.Time = traces.Timing{Clock: traces.RelativeClock, Sent: int64(wave) * int64(time.Second)}
			for token := range 40 {
				row.Time.Chunks = append(row.Time.Chunks, ttft+time.Duration(token)*step)
			}
			row.Time.FirstToken = traces.Some(ttft)
			row.Time.End = traces.Some(row.Time.Chunks[39])
			row.Reply.Usage = traces.Usage{Input: traces.Some(input), Output: traces.Some[int64](40)}
			rows = append(rows, row)
		}
	}
	return rows
}

func loadOf(t *testing.T, rows []traces.Row) Load {
	t.Helper()
	load, err := Read(testenv.Open(t, testenv.Record(t, rows...)))
	testenv.Check(t, err)
	return load
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got/want-1) > tolerance {
		t.Errorf("%s is %.4g, want %.4g within %.0f%%", what, got, want, 100*tolerance)
	}
}

func TestChunkTimesShowTheSteps(t *testing.T) {
	load := loadOf(t, waves(9, 4))
	if len(load.Steps) == 0 || load.Extent != (Extent{Batch: 4, Context: 440}) {
		t.Fatalf("got the steps %+v within %+v", load.Steps, load.Extent)
	}
	for _, step := range load.Steps {
		wantNear(t, "a step of four", step.Seconds, 0.014, 1e-6)
		wantNear(t, "its batch", float64(step.Decoding), 4, 0)
	}
}

func TestTwoLoadsGiveTheCostOfAnother(t *testing.T) {
	m := Fit(Evidence{Loads: []Load{loadOf(t, waves(12, 1)), loadOf(t, waves(12, 4))}})
	wantNear(t, "a step of three", m.Cost.Step(Batch{Decoding: 3, Context: 900}), 0.013, 0.03)
	unseen := loadOf(t, waves(12, 3))
	check := unseen.check(m.Cost, m.Limits)
	wantNear(t, "the longest TTFT of three", check.Predicted[TTFT99], 0.010+3*400*0.0001, 0.05)
	if _, _, isPoor := m.WorstMisfit(); isPoor || !m.HasSeveralLoads() {
		t.Errorf("the fit is poor or of one load: %+v", m.Fitted)
	}
}

func TestALongRunIsFittedByItsBusiestAndQuietestParts(t *testing.T) {
	rows := waves(700, 1)
	for _, row := range waves(300, 4) {
		row.ID += "-busy"
		row.Time.Sent += int64(time.Hour)
		rows = append(rows, row)
	}
	m := Fit(Evidence{Loads: []Load{loadOf(t, rows)}})
	wantNear(t, "a step of one", m.Cost.Step(Batch{Decoding: 1, Context: 300}), 0.011, 0.03)
	wantNear(t, "a step of four", m.Cost.Step(Batch{Decoding: 4, Context: 1200}), 0.014, 0.03)
	if played := m.busiest().size(); played > playedRequests+10 || !m.HasSeveralLoads() {
		t.Errorf("it played %d of %d requests, as several loads: %v", played, len(rows), m.HasSeveralLoads())
	}
}

func TestOneLoadIsHeldToTheHardwareAndToAProfile(t *testing.T) {
	load := loadOf(t, waves(12, 4))
	m := Fit(Evidence{Loads: []Load{load}, LeastStep: 0.0135})
	if step := m.Cost.Step(Batch{Decoding: 1}); step < 0.0135 || m.HasSeveralLoads() {
		t.Errorf("a step of one takes %v, which is less than reading the weights", step)
	}
	// The profiler doubles every step, and shows that each request adds a millisecond.
	for width := range int64(8) {
		batch := Batch{Decoding: width + 1, Context: 320 * (width + 1)}
		load.Steps = append(
			load.Steps,
			SeenStep{Batch: batch, Seconds: 2 * (0.011 + 0.001*float64(width)), Profiled: true},
		)
	}
	m = Fit(Evidence{Loads: []Load{load}})
	wantNear(t, "a step of eight", m.Cost.Step(Batch{Decoding: 8, Context: 2560}), 0.018, 0.08)
}

func TestWhatCannotBeFittedTo(t *testing.T) {
	for want, change := range map[error]func(*traces.Row){
		ErrPredicted:   func(row *traces.Row) { row.Predicted = true },
		ErrNoLatencies: func(row *traces.Row) { row.Time = traces.Timing{Clock: traces.RelativeClock} },
		ErrNoSendTimes: func(row *traces.Row) { row.Time.Clock, row.Time.Sent = traces.NoClock, 0 },
	} {
		rows := waves(5, 2)
		for i := range rows {
			change(&rows[i])
		}
		if _, err := Read(testenv.Open(t, testenv.Record(t, rows...))); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// The first of these runs fills its KV cache, and the second has two data-parallel ranks.
func TestOverloadedRunsOfVLLMAreExplained(t *testing.T) {
	for _, name := range []string{"RTX4090/Llama-3.1-8B", "RTXPRO6000/Qwen3-30B-A3B-Instruct-2507"} {
		run, err := importer.Open(testenv.Data(t, "results/vllm-overload/"+name+"/requests.jsonl"), importer.Options{})
		testenv.Check(t, err)
		load, err := Read(run)
		testenv.Check(t, errors.Join(err, run.Close()))
		fitted := Fit(Evidence{Loads: []Load{load}}).Fitted[0]
		for _, f := range []Figure{TTFT90, TPOTMedian, EndToEndMedian, Throughput} {
			wantNear(t, name+": "+f.ID(), fitted.Predicted[f], fitted.Measured[f], 0.06)
		}
	}
}

// The engine's log gives 40,592 KV tokens, and a batch cap of 256 that was never reached.
func TestAFullKVCacheIsFoundInTheLatencies(t *testing.T) {
	run, err := importer.Open(testenv.Data(t, "results/guidellm-budget-4096"), importer.Options{})
	testenv.Check(t, err)
	var evidence Evidence
	for _, trial := range run.Trials() {
		load, err := Read(trial)
		testenv.Check(t, err)
		evidence.Loads = append(evidence.Loads, load)
	}
	testenv.Check(t, run.Close())
	evidence.Hinted.BatchTokens = 4096
	found := Fit(evidence).Limits
	wantNear(t, "the KV capacity", float64(found.KVTokens), 40592, 0.1)
	if found.MaxBatch != 0 {
		t.Errorf("it took the queue for a batch cap of %d", found.MaxBatch)
	}
}

func TestALogThatWasCutIsFittedWithoutItsLastRequests(t *testing.T) {
	rows := waves(12, 1)
	// The last four are followed by 20 others that the table lacks, which add 20 ms to each of their steps.
	for _, row := range waves(1, 4) {
		row.ID += "-last"
		row.Time = traces.Timing{Clock: traces.RelativeClock, Sent: int64(time.Minute), FirstToken: row.Time.FirstToken}
		row.Time.End = traces.Some(row.Time.FirstToken.Value + 39*34*ms)
		rows = append(rows, row)
	}
	whole := Fit(Evidence{Loads: []Load{loadOf(t, waves(12, 1)), loadOf(t, waves(12, 4))}})
	busy := append(waves(3, 4), rows[12:]...)
	for i := range busy {
		busy[i].Time.Chunks = nil
	}
	cut := Fit(Evidence{Loads: []Load{loadOf(t, rows[:12]), loadOf(t, busy)}})
	if whole.WasCut {
		t.Error("whole runs are taken to be cut")
	}
	wantNear(t, "a step of four", cut.Cost.Step(Batch{Decoding: 4, Context: 1200}), 0.014, 0.05)
}
