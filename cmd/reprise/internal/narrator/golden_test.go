package narrator

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces"
)

// story is a replay that never ran: its command line, its plan, and the events that its narrator hears.
type story struct {
	arguments   string
	plan        replay.Plan
	interrupted bool
	tell        func(replay.Observer)
}

var (
	measured = replay.Trial{Target: "vllm", Workload: "chat", Load: "load=1", Round: 1}
	profiled = replay.Trial{Target: "vllm", Workload: "chat", Load: "load=1"}
	oneTrial = replay.Plan{Workloads: []replay.Workload{{Name: "chat"}}}
	searched = replay.Plan{Rounds: 2, Workloads: []replay.Workload{
		{Name: "chat", Options: replay.Options{SLO: traces.SLO{TTFT: time.Second}}},
		{Name: "batch"},
	}}
)

// finished is a trial whose 1,200 requests all worked.
func finished(trial replay.Trial) replay.Result {
	return replay.Result{
		Trial:    trial,
		Dir:      "runs/vllm",
		Status:   traces.Complete,
		Progress: replay.Progress{Sent: 1200, Finished: 1200, Measured: 1200},
	}
}

func tellLaunch(o replay.Observer) {
	o.OnLaunch("vllm")
	engine := traces.Engine{Name: "vllm", Version: "0.11.0", Model: "qwen", ContextTokens: 32768}
	o.OnReady("vllm", engine, []string{"it reports no cached tokens"})
	o.OnStart(measured, 1200, 90*time.Second)
	o.OnProgress(replay.Progress{Sent: 1})
	troubled := finished(measured)
	troubled.Failed = 3
	troubled.Cancelled = 2
	troubled.FirstError = "HTTP 400: too long"
	troubled.Overtaking = true
	troubled.Warnings = []string{"12 requests left late"}
	o.OnResult(troubled)

	crashed := finished(measured)
	crashed.Status = traces.Crashed
	crashed.Reason = "exit status 1"
	crashed.Overtaking = true
	crashed.LogTail = strings.Fields("1 2 3 4 5 6 7 8 9 10")
	o.OnStart(measured, 0, 0)
	o.OnResult(crashed)
	o.OnResult(replay.Result{Trial: measured, Status: traces.Refused, Reason: "its context is too short"})
	o.OnResult(replay.Result{Trial: measured, Dir: "runs/vllm", Resumed: true})
	o.OnStop("vllm")
	o.OnWarning("vllm", "its stop command failed")
}

func tellSearch(o replay.Observer) {
	simulated := finished(measured)
	simulated.Simulated = true
	simulated.WithinSLO = new(0.925)
	o.OnResult(simulated)
	none := measured
	none.Load = ""
	o.OnCapacity(replay.Capacity{Trial: measured, Missed: "load=2", Reason: "the queue was growing"})
	o.OnCapacity(replay.Capacity{Trial: measured, Caveat: "the trace has too few sessions"})
	o.OnCapacity(replay.Capacity{Trial: none, Missed: "load=0.25", Reason: "the engine crashed"})
	o.OnCapacity(replay.Capacity{Trial: none})
}

func tellShard(o replay.Observer) {
	o.OnStart(measured, 1, 0)
	time.Sleep(time.Hour)
	o.OnStart(measured, 1, 0)
	o.OnResult(replay.Result{Trial: measured, Dir: "runs/vllm", Status: traces.Complete, Overtaking: true})
}

// tellProfiles tells of a profiled round for each profile.
func tellProfiles(profiles ...replay.Profile) func(replay.Observer) {
	return func(o replay.Observer) {
		for _, profile := range profiles {
			o.OnExport(profiled)
			r := finished(profiled)
			r.Warnings = []string{"this was said of the measured round"}
			r.Profile = &profile
			o.OnResult(r)
		}
	}
}

var outOfReach = replay.Profile{Failure: "it runs elsewhere", Before: []string{"nsys launch ENGINE_COMMAND"}}

var stories = map[string]story{
	"launch": {
		arguments: "prod --target vllm=http://h:1/KEY/v1 -o runs -- serve",
		plan:      oneTrial,
		tell:      tellLaunch,
	},
	"search": {plan: searched, tell: tellSearch},
	"shard": {
		plan: replay.Plan{
			Workloads: oneTrial.Workloads,
			Shard:     replay.Shard{Index: 1, Count: 4},
			// The fake clock starts 90 seconds before this.
			StartAt: time.Date(2000, 1, 1, 0, 1, 30, 0, time.UTC),
		},
		tell: tellShard,
	},
	"profiles": {
		plan: searched,
		tell: tellProfiles(
			replay.Profile{Dir: "runs/vllm/profiles/w", Private: true, Warnings: []string{"it has no step labels"}},
			replay.Profile{Dir: "runs/vllm/profiles/w", After: []string{"nsys stop", "nsys export"}},
			replay.Profile{Before: outOfReach.Before, ByRoutes: true},
		),
	},
	"profile-by-routes": {
		plan: oneTrial,
		tell: tellProfiles(replay.Profile{
			Dir:      "runs/vllm/profiles/w",
			Before:   []string{"nsys profile ENGINE_COMMAND"},
			After:    []string{"nsys export"},
			ByRoutes: true,
		}),
	},
	"profile-of-a-running-engine": {
		arguments: "prod --target vllm=http://h:1 --profile --resume -o runs",
		plan:      oneTrial,
		tell:      tellProfiles(outOfReach, outOfReach),
	},
	"profile-of-a-container": {
		arguments: "prod --target vllm=http://h:1 --profile --stop halt --env A=1 " +
			"--nsys=/opt/nsys -o runs -- docker run",
		plan:        oneTrial,
		interrupted: true,
		tell:        tellProfiles(outOfReach),
	},
}

func TestGoldenNarration(t *testing.T) {
	for name, s := range stories {
		synctest.Test(t, func(t *testing.T) {
			var stdout, stderr strings.Builder
			n := &Narrator{
				Plan:        s.plan,
				Arguments:   strings.Fields(s.arguments),
				Dir:         "runs",
				Say:         func(line string) { fmt.Fprintln(&stderr, line) },
				Results:     &stdout,
				Interrupted: func() bool { return s.interrupted },
			}
			s.tell(n.Observer())
			testenv.Golden(t, "narrator/"+name+".txt", stdout.String()+"-- stderr --\n"+stderr.String())
		})
	}
}
