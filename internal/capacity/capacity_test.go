package capacity

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/reprise/reprise/traces"
)

var withinASecond = traces.Objective{SLO: traces.SLO{TTFT: time.Second}, Share: 0.9}

func request(sent, wait time.Duration) *traces.Row {
	return &traces.Row{
		Time: traces.Timing{
			Clock:      traces.UTCClock,
			Sent:       int64(sent),
			FirstToken: traces.Some(wait),
			End:        traces.Some(wait),
		},
		Reply: traces.Reply{Outcome: traces.OK},
	}
}

// judgeCounts judges requests that are sent a minute apart. The first few take two seconds, and the others half a one.
func judgeCounts(objective traces.Objective, requests, slow int) Outcome {
	trial := NewTrial(objective, false)
	for i := range requests {
		wait := time.Second / 2
		if i < slow {
			wait = 2 * time.Second
		}
		trial.Add(request(time.Duration(i)*time.Minute, wait))
	}
	return trial.Judge().Outcome
}

// The sizes are those of the binomial tables for 95% confidence.
func TestTheSampleMustSupportTheShare(t *testing.T) {
	p99 := traces.Objective{
		Percentiles: []traces.PercentileLimit{{Latency: traces.LatencyTTFT, Percent: 99, Limit: time.Second}},
	}
	for _, test := range []struct {
		objective      traces.Objective
		requests, slow int
		want           Outcome
	}{
		{withinASecond, 28, 0, Unproven},
		{withinASecond, 29, 0, Sustained},
		{withinASecond, 45, 1, Unproven},
		{withinASecond, 46, 1, Sustained},
		{withinASecond, 100, 10, Unproven},
		{withinASecond, 100, 11, Missed},
		{withinASecond, 0, 0, Unproven},
		{p99, 30, 0, Unproven},
		{p99, 298, 0, Unproven},
		{p99, 299, 0, Sustained},
		{p99, 299, 3, Missed},
	} {
		if got := judgeCounts(test.objective, test.requests, test.slow); got != test.want {
			t.Errorf(
				"%d slow of %d under %+v: got %s, want %s",
				test.slow,
				test.requests,
				test.objective,
				got,
				test.want,
			)
		}
	}
	if got := FewestRequests(p99); got != 299 {
		t.Errorf("a p99 needs %d requests, want 299", got)
	}
}

// judgeQueue judges a server that takes 100 ms for each request, one at a time, under an SLO that none misses.
func judgeQueue(requests int, interval func() time.Duration) Outcome {
	trial := NewTrial(traces.Objective{SLO: traces.SLO{TTFT: time.Hour}, Share: 0.9}, false)
	var sent, freeAt time.Duration
	for range requests {
		sent += interval()
		freeAt = max(freeAt, sent) + 100*time.Millisecond
		trial.Add(request(sent, freeAt-sent))
	}
	return trial.Judge().Outcome
}

func TestAQueueGrowsJustAboveTheServersRate(t *testing.T) {
	for interval, want := range map[time.Duration]Outcome{
		50 * time.Millisecond:  Growing,
		95 * time.Millisecond:  Growing,
		100 * time.Millisecond: Sustained,
	} {
		if got := judgeQueue(40, func() time.Duration { return interval }); got != want {
			t.Errorf("with a request every %v: got %s, want %s", interval, got, want)
		}
	}
}

func TestRandomArrivalsAreToldFromAnOverload(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 0))
	growing := func(utilization float64) int {
		poisson := func() time.Duration { return time.Duration(random.ExpFloat64() * 1e8 / utilization) }
		count := 0
		for range 100 {
			if judgeQueue(400, poisson) == Growing {
				count++
			}
		}
		return count
	}
	if got := growing(0.7); got > 3 {
		t.Errorf("at 70%% of the server's rate, %d of 100 queues were growing", got)
	}
	if got := growing(1.3); got < 95 {
		t.Errorf("at 130%% of the server's rate, only %d of 100 queues were growing", got)
	}
}

func TestABurstShowsNoCapacity(t *testing.T) {
	open := NewTrial(withinASecond, false)
	closed := NewTrial(withinASecond, true)
	for i := range 100 {
		open.Add(request(time.Duration(i), time.Second/2))
		closed.Add(request(time.Duration(i), time.Second/2))
	}
	if got := open.Judge().Outcome; got != Unproven {
		t.Errorf("100 requests at once are %s, want unproven", got)
	}
	if got := closed.Judge().Outcome; got != Sustained {
		t.Errorf("100 clients are %s, want sustained", got)
	}
}

func TestAnUnprovenLoadSaysWhatItLacks(t *testing.T) {
	r := requirement{name: "the SLO", share: 0.99, met: 30}
	want := "30 of 30 requests met the SLO, but it takes at least 299 requests to show that 99% do"
	if got := r.describeDoubt(30); got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	r = requirement{name: "the SLO", share: 0.9, met: 416}
	want = "416 of 456 requests met the SLO, which is too near 90% to decide with so few requests"
	if got := r.describeDoubt(456); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDescribe(t *testing.T) {
	objective := traces.Objective{
		SLO:         traces.SLO{TPOT: 50 * time.Millisecond, EndToEnd: 10 * time.Second},
		Share:       0.9,
		Percentiles: []traces.PercentileLimit{{Latency: traces.LatencyTTFT, Percent: 99, Limit: time.Second}},
	}
	want := "tpot=50ms,e2e=10s for 90% of the requests, and ttft=1s for 99% of the requests"
	if got := Describe(objective); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
