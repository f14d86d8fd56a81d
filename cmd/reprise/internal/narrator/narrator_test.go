package narrator

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/progress/progresstest"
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

func TestTheProgressLineSaysWhatTheReplayWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		screen := &progresstest.Screen{}
		line := progress.NewLine(screen, func() int { return 80 })
		n := &Narrator{Plan: oneTrial, Say: func(string) {}, Progress: line}
		observer := n.Observer()
		observer.OnActivity("vllm", "warming the engine up")
		screen.WantAfter(t, 3*time.Second, "vllm: warming the engine up (3s)")

		observer.OnStart(measured, 40, 0)
		screen.WantAfter(t, 10*time.Second, "vllm: 0 of 40 done, 0 in flight (10s)")
		observer.OnProgress(replay.Progress{Sent: 1})
		screen.WantAfter(t, 4*time.Second, "vllm: 0 of 40 done, 1 in flight (14s)")
		observer.OnProgress(replay.Progress{Sent: 10})
		screen.WantAfter(t, 8*time.Second, "vllm: 0 of 40 done, 10 in flight, none has ended for 12s (22s)")
		observer.OnProgress(replay.Progress{Sent: 10, Finished: 7, Failed: 2, Skipped: 1})
		screen.WantAfter(t, time.Second, "vllm: 8 of 40 done, 2 failed, 3 in flight (23s)")

		observer.OnStart(profiled, 0, 0)
		observer.OnProgress(replay.Progress{Sent: 2, Finished: 1})
		screen.WantAfter(t, time.Second, "vllm: 1 done, 1 in flight (1s)")
		observer.OnExport(profiled)
		screen.WantAfter(t, 2*time.Second, "vllm: waiting for the profile (2s)")
		observer.OnStop("vllm")
		screen.WantAfter(t, 2*time.Second, "vllm: waiting for the engine to exit (2s)")
		n.EndProgress()
		screen.WantAfter(t, time.Minute, "")
	})
}
