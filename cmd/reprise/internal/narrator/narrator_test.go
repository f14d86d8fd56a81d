package narrator

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay"
)

func TestTheCausalCommandCanBePastedAndHoldsNoKey(t *testing.T) {
	for _, test := range []struct {
		args []string
		want string
	}{
		{
			args: []string{"my trace", "--timing=recorded", "--speed", "2", "--resume", "--profile", "-o", "runs/"},
			want: "'my trace' --speed 2 --profile --timing causal -o runs-causal",
		},
		{
			args: strings.Fields("--timing recorded -oruns --output runs --output=runs prod"),
			want: "prod --timing causal -o runs-causal",
		},
		{
			args: strings.Fields("prod --api-key SECRET --api-key=a=SECRET -- serve --api-key SECRET"),
			want: "prod --timing causal -o runs-causal -- serve --api-key '[redacted]'",
		},
		{
			args: strings.Fields("prod --target a=http://h:1/v1 --target=b=http://h/SECRET/v1 " +
				"--target c=http://u:SECRET@h --target d=http://h?key=SECRET"),
			want: "prod --target a=http://h:1/v1 --target b=URL --target c=URL --target d=URL " +
				"--timing causal -o runs-causal",
		},
		{
			args: strings.Fields("prod --target a=http://h:1,http://h:2 --target b=http://h:1,http://u:SECRET@h:2 " +
				"--metrics-url a=http://h:1/metrics --metrics-url=http://h?key=SECRET --header a=X-Team:SECRET"),
			want: "prod --target a=http://h:1,http://h:2 --target b=URL --metrics-url a=http://h:1/metrics " +
				"--metrics-url URL --header 'a=X-Team: VALUE' --timing causal -o runs-causal",
		},
	} {
		want := "reprise replay " + test.want
		if got := causalCommand(test.args, "runs/"); got != want {
			t.Errorf("%q:\n got %s\nwant %s", test.args, got, want)
		}
	}
}

func TestTheOverheadOfAStoredProfileIsGiven(t *testing.T) {
	dir := testenv.Testdata("inputs/profiled/healthy")
	var said []string
	n := &Narrator{Plan: oneTrial, Say: func(line string) { said = append(said, line) }}
	n.sayOverhead(replay.Result{Trial: replay.Trial{Target: "healthy"}, Dir: dir})
	if len(said) != 1 || !strings.Contains(said[0], "overhead, against the same") {
		t.Errorf("got %q, want one line on the profiler's overhead", said)
	}
}

func TestTheBarCountsRequests(t *testing.T) {
	for total, want := range map[int64]string{
		40: "7/40, 3 in flight, 2 failed, ",
		0:  "7 done, 3 in flight, 2 failed, ",
	} {
		var terminal strings.Builder
		n := &Narrator{Plan: oneTrial, Say: func(string) {}, Terminal: &terminal}
		observer := n.Observer()
		observer.OnStart(measured, total, 0)
		observer.OnProgress(replay.Progress{Sent: 10, Finished: 7, Failed: 2})
		if got := n.bar.counts(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		observer.OnResult(finished(measured))
		if n.bar != nil {
			t.Error("the bar outlived its trial")
		}
	}
}
