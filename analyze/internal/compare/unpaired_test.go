package compare

import (
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/traces"
)

// benchmark returns a side of 100 requests that a load tool measured at a load.
func benchmark(name, load string, changes ...change) *Side {
	byTool := func(n int, row *traces.Row) {
		row.ID = name + strconv.Itoa(n)
		row.Trial = traces.Trial{Tool: "tool", Load: load}
	}
	return makeSide(name, makeRows(100, append([]change{byTool}, changes...)...))
}

func TestUnpairedWorkIsEqualIfItsLoadAndLengthsAre(t *testing.T) {
	// These inputs have a mean of 1,080 and a standard error of 50.
	spread := func(n int, row *traces.Row) { row.Reply.Usage.Input.Value = int64(580 + n%2*1000) }
	twiceAsOften := func(_ int, row *traces.Row) { row.Time.Sent /= 2 }
	for _, test := range []struct {
		other *Side
		want  string
	}{
		{benchmark("b", "rate=1", withInput(1040)), ""},
		{benchmark("b", "rate=1", withInput(1060)), "the prompts of b and a have means of 1060 and 1000 tokens"},
		{benchmark("b", "rate=1", spread), "the prompts of b and a have 1580 and 1000 tokens at p90"},
		{benchmark("b", "rate=1", withOutput(50)), "the replies of b and a have means of 50 and 100 tokens"},
		{benchmark("b", "concurrency=1"), "b and a ran at concurrency=1 and rate=1"},
		{benchmark("b", "load=unknown"), ""},
		{benchmark("b", "load=unknown", twiceAsOften), "b and a were sent 2 and 1 requests a second"},
		{benchmark("b", "rate=1", first(2, withOutcome(traces.Failed))), ""},
		{benchmark("b", "rate=1", first(3, withOutcome(traces.Failed))), "b and a failed 3 of 100 and 0 of 100"},
	} {
		sides := []*Side{benchmark("a", "rate=1"), test.other}
		run := JudgeTrial("", sides, nil, Criteria{By: parseMeasure(t, "e2e.p50")}).Runs[1]
		got := strings.Join(run.Unequal, "; ")
		if !run.Unpaired || !strings.HasPrefix(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("got %q, want %q; unpaired: %v", got, test.want, run.Unpaired)
		}
	}
}

func TestAnUnpairedRunCanWin(t *testing.T) {
	sides := []*Side{benchmark("a", "rate=1"), benchmark("b", "rate=1", slower(0.5))}
	if runs := JudgeTrial("", sides, nil, Criteria{By: parseMeasure(t, "e2e.p50")}).Runs; !runs[1].Winner {
		t.Errorf("got %+v", runs[1])
	}
}
