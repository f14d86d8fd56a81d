package replay

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/traces"
)

// Plan is a whole comparison: every workload is sent to every target, in every round.
type Plan struct {
	// Workloads are sent in this order. [Run] needs at least one.
	Workloads []Workload
	// Targets take their turns in this order, and in reverse in every other round. [Run] needs at least one.
	Targets []Target
	// Rounds is how often every trial is run, up to 1,000. Zero means 1.
	Rounds int
	// Settled, unless nil, makes Rounds the most that are run. From the third round on it is given the number of each
	// finished round and the targets' folders, and ends the rounds by returning true. The runs record how often it may
	// be asked, since every look is another chance of a false winner, and a comparison widens its intervals for that.
	Settled func(round int, runs []string) (bool, error)
	// Resume keeps the trials that an earlier run of this plan completed with measurements, and runs only the others.
	// Without it, a target's folder must hold no results.
	Resume bool
	// Nsys is the program that records profiles. Empty means the installed nsys.
	Nsys string

	// StartAt is when the first request is due. A plan that sets it can have only one trial. Zero means as soon as the
	// target is ready.
	StartAt time.Time
	// Shard is this replayer's part, where several send one schedule between them. It needs StartAt. The zero value
	// sends everything.
	Shard Shard
}

// Workload is a trace and how to send it.
type Workload struct {
	// Name labels the workload's trials and rows. It may be empty, but must differ from those of the other workloads.
	Name string
	// Trace is the recorded traffic. It must not be nil. The caller closes it once [Run] or [Preview] has returned.
	Trace *traces.Trace
	// Recipe, unless empty, is stored with the runs of launched engines, as [traces.Recipe.Workload].
	Recipe []string
	// Options says how the trace is sent.
	Options
}

// ByHand is the [Target.NsysSession] of a target whose user starts and stops the recording.
const ByHand = "by-hand"

// Target is an engine to replay against.
type Target struct {
	// Name labels the target, and is the name of its run's folder. It is required.
	Name string
	// URL is the engine's address, such as "http://127.0.0.1:8000". It is required. The addresses of several replicas
	// have commas between them.
	URL string
	// Routing says how requests are divided among replicas: "round-robin", "session" or "least-loaded". Empty means
	// "session". It must be empty for a single URL.
	Routing string
	// MetricsURLs are the pages of metrics to read, such as those of the workers behind a router. Empty means those of
	// the target itself.
	MetricsURLs []string
	// Headers are sent with each request, and their values are never stored. Each is "Name: value", and replaces any
	// other header of that name.
	Headers []string
	// SessionHeader, unless empty, is a header that names each request's session, beside those that the trace recorded.
	SessionHeader string
	// APIKey is sent with each request, and is never stored. Empty means that none is sent.
	APIKey string
	// Model replaces the recorded model in every request. If it is empty, a target that serves a single model gets
	// that model's name, and any other gets the recorded one.
	Model string
	// Engine is the kind of engine, such as "vllm". Empty means that it is detected.
	Engine string

	// Command is the program and the arguments that launch the engine. All its processes are stopped before the next
	// target's turn. Empty means that the engine is running already.
	Command []string
	// Stop is a command that runs before those processes are stopped, such as `docker stop`. Empty means none.
	Stop []string
	// Env adds NAME=VALUE pairs to the environment of Command and Stop.
	Env []string
	// Dir is the folder in which Command and Stop run. Empty means this process's.
	Dir string
	// ReadyTimeout bounds the wait for a launched engine to answer. Zero means 20 minutes.
	ReadyTimeout time.Duration

	// NsysSession names the session of `nsys launch`, on this machine, in which the engine runs. Profiled rounds attach
	// to it. It may also be [ByHand]. If it is empty, they launch the engine under nsys, or use its profiler routes.
	NsysSession string

	// Fix, unless nil, says which finding the target tests. It is stored with the run.
	Fix *traces.Fix
}

const (
	maxRounds = 1000
	// firstLook is the first round after which [Plan.Settled] is asked. Fewer say too little of how rounds differ.
	firstLook = 3
)

var validTargetName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$`)

func (p *Plan) rounds() int { return max(1, p.Rounds) }

// looks returns how often Settled may be asked.
func (p *Plan) looks() int {
	if p.Settled == nil {
		return 0
	}
	return max(1, p.rounds()-firstLook+1)
}

func (p *Plan) start() sharedStart { return sharedStart{at: p.StartAt, shard: p.Shard} }

// Check returns the first mistake that shows without reading a trace or reaching a target, or nil if there is none.
// [Run] and [Preview] call it too.
func (p *Plan) Check() error {
	if p.Rounds < 0 || p.Rounds > maxRounds {
		return fmt.Errorf("--rounds must be from 1 to %d", maxRounds)
	}
	if err := p.checkTargets(); err != nil {
		return err
	}
	if err := p.checkWorkloads(); err != nil {
		return err
	}
	return p.checkStart()
}

func (p *Plan) checkTargets() error {
	profiles := slices.ContainsFunc(p.Workloads, func(w Workload) bool { return w.Profile })
	taken := map[string]bool{}
	for _, t := range p.Targets {
		if err := t.check(); err != nil {
			return err
		}
		folder := strings.ToLower(t.Name) // Some file systems ignore case.
		if taken[folder] {
			return fmt.Errorf("two targets are named %s", t.Name)
		}
		taken[folder] = true
		if t.NsysSession != "" && !profiles {
			return errors.New("--nsys-session goes with --profile")
		}
		if profiles && t.IsFleet() {
			return fmt.Errorf("target %s: --profile records one engine; give it one of the replicas", t.Name)
		}
	}
	return nil
}

func (p *Plan) checkWorkloads() error {
	taken := map[string]bool{}
	for _, w := range p.Workloads {
		if err := w.check(p.Targets); err != nil {
			if len(p.Workloads) == 1 {
				return err
			}
			return fmt.Errorf("workload %s: %w", w.Name, err)
		}
		if taken[w.Name] {
			return fmt.Errorf("two workloads are named %s", w.Name)
		}
		taken[w.Name] = true
	}
	return nil
}

// checkStart checks the shard, and holds a plan with a start time to one trial, since replayers could not begin a
// later one together.
func (p *Plan) checkStart() error {
	sharded := p.Shard != Shard{}
	switch {
	case sharded && (p.Shard.Index < 0 || p.Shard.Index >= p.Shard.Count || p.Shard.Count > maxShards):
		return fmt.Errorf("--shard I/N takes an index from 0 to N-1, and up to %d shards", maxShards)
	case sharded && p.StartAt.IsZero():
		return errors.New("--shard needs --start-at, the same on every shard, such as 2026-05-17T14:30:00Z")
	case p.StartAt.IsZero():
		return nil
	case !p.hasOneTrial():
		return errors.New("--start-at is for one trial: one trace at one load on one target, in one round")
	case sharded && (len(p.Targets[0].Command) > 0 || p.Workloads[0].Profile || p.Resume):
		return errors.New("--shard is for an engine that is running, and cannot launch, profile or resume; " +
			"give a new --start-at and -o to run it again")
	case len(p.Workloads[0].Concurrencies) > 0:
		return errors.New(
			"--start-at and --shard keep a schedule, and --concurrency has none; raise the load with --load or --speed")
	}
	return nil
}

func (p *Plan) hasOneTrial() bool {
	if len(p.Workloads) != 1 || len(p.Targets) != 1 || p.rounds() != 1 {
		return false
	}
	w := p.Workloads[0]
	return len(w.levels()) == 1 && !w.searches()
}

func (t *Target) check() error {
	if !validTargetName.MatchString(t.Name) {
		return errors.New("a target's name must be up to 64 letters, digits, dots and dashes, " +
			"as in NAME=URL: vllm=http://127.0.0.1:8000")
	}
	if err := cmp.Or(t.checkAddresses(), t.checkHeaders()); err != nil {
		return fmt.Errorf("target %s: %w", t.Name, err)
	}
	switch {
	case layout.IsSubfolder(t.Name):
		return fmt.Errorf("target %s: a run has a folder of that name inside it; choose another", t.Name)
	case t.Engine != "" && engine.Named(t.Engine) == nil:
		return fmt.Errorf("target %s: no engine is called %q; the engines are %s", t.Name, t.Engine, engine.Names())
	case len(t.Command) == 0 && (len(t.Stop) > 0 || len(t.Env) > 0):
		return fmt.Errorf("target %s has a stop command or an environment, but no command to launch it", t.Name)
	case slices.ContainsFunc(slices.Concat(t.Command, t.Env, t.Stop), redact.HasPlaceholder):
		return fmt.Errorf("target %s: its command or environment has %s where a report left out a key; "+
			"put a variable there", t.Name, redact.Placeholder)
	case strings.ContainsFunc(t.APIKey, func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("target %s: its API key holds a line break or another character that a header cannot", t.Name)
	}
	for _, pair := range t.Env {
		name, _, hasValue := strings.Cut(pair, "=")
		if !hasValue || name == "" {
			return fmt.Errorf("target %s: give each variable of its environment as NAME=VALUE", t.Name)
		}
	}
	return nil
}
