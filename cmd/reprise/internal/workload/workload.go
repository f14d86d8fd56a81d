// Package workload declares the flags that say how a workload is read, generated and sent. A plan file sets them
// by the same names, so the command line and package plan both use these declarations.
package workload

import (
	"cmp"
	"errors"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/flagvalue"
	"github.com/reprise/reprise/replay"
	"github.com/reprise/reprise/traces/importer"
)

// Settings say how one trace is read and sent.
type Settings struct {
	Input   importer.Options
	Options replay.Options
}

// Define declares a flag for each of the settings. It resets those that pflag gives a default.
func (s *Settings) Define(flags *pflag.FlagSet) {
	defineLoad(flags, &s.Options)
	defineLimits(flags, &s.Options)
	defineRequests(flags, &s.Options)
	defineProfile(flags, &s.Options)
	DefineInput(flags, &s.Input)
}

// DefinePredicted declares the flags of those settings that bear on a prediction.
func (s *Settings) DefinePredicted(flags *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Define(all)
	reworded := map[string]string{
		"speed":       "send this many `times` faster",
		"load":        "send this `multiple` of the traffic, by dropping or cloning whole sessions",
		"concurrency": "keep this many `requests` in flight, or sessions with --timing causal",
		"slo": "find the fewest replicas that meet these limits: any of ttft=500ms,tpot=50ms,e2e=10s, " +
			"or ttft.p99=1s",
		"cache": "the `policy`: fresh (the default), or none to let no request hit the cache",
		"scale": "multiply prompt and reply lengths by this `factor`",
	}
	for _, name := range []string{
		"timing", "speed", "load", "concurrency", "repeat", "slo", "slo-share", "max-idle", "duration", "warmup", "cache", "scale",
	} {
		flag := all.Lookup(name)
		flag.Usage = cmp.Or(reworded[name], flag.Usage)
		flags.AddFlag(flag)
	}
	DefineInput(flags, &s.Input)
}

// defineLoad declares the flags that say when requests leave.
func defineLoad(flags *pflag.FlagSet, o *replay.Options) {
	flagvalue.DefineChoice(flags, "timing",
		"the `mode` of sending: recorded (default) keeps the recorded times, "+
			"and causal makes each turn wait for the one before",
		&o.Timing, []flagvalue.Choice[replay.Timing]{
			{Name: "recorded", Value: replay.TimingRecorded},
			{Name: "causal", Value: replay.TimingCausal},
		})
	flags.Func("speed", "send this many `times` faster; a list such as 1,2,4 runs each",
		flagvalue.SetList(&o.Speeds, flagvalue.ParseNumber))
	flags.Func("load", "send this `multiple` of the traffic, by dropping or cloning whole sessions; a list runs each",
		flagvalue.SetList(&o.Loads, flagvalue.ParseNumber))
	flags.Func("concurrency", "keep this many `requests` in flight, or sessions with --timing causal; a list runs each",
		flagvalue.SetList(&o.Concurrencies, flagvalue.ParseWhole[int]))
	flags.Func("repeat", "play the trace this many `times` in a row in each trial, with fresh sessions each time",
		func(text string) error { return setRepeats(o, text) })
	flags.Var(flagvalue.SLO{Limits: &o.SLO, Percentiles: &o.SLOPercentiles}, "slo",
		"search for the highest load that meets these limits: "+
			"any of ttft=500ms,tpot=50ms,e2e=10s, or a percentile such as ttft.p99=1s")
	flags.Func("slo-share", "the `share` of requests that must meet --slo (default 0.9)",
		flagvalue.SetPositive(&o.SLOShare))
}

// defineLimits declares the flags that bound a trial and its requests in time.
func defineLimits(flags *pflag.FlagSet, o *replay.Options) {
	flags.Var((*flagvalue.Duration)(&o.MaxIdle), "max-idle", "let no pause last longer than this `time`")
	flags.Var((*flagvalue.Duration)(&o.Duration), "duration",
		"send for only this much `time`, not counting the warm-up")
	flags.Func("warmup", "leave the first `part` out of the results: a time such as 30s, or a number of requests",
		func(text string) error { return setWarmup(o, text) })
	flags.Var((*flagvalue.Duration)(&o.Timeout), "timeout",
		"fail a request that takes longer than this `time` (default 10m)")
	flags.Var((*flagvalue.Duration)(&o.StallTimeout), "stall-timeout",
		"fail a request that gets no byte for this `time`")
}

// setWarmup reads a number of requests or a time. Either replaces an earlier warm-up of the other kind.
func setWarmup(o *replay.Options, text string) error {
	o.Warmup = 0
	o.WarmupRequests = 0
	if text == "0s" {
		return nil
	}
	if requests, err := flagvalue.ParseWhole[int](text); err == nil {
		o.WarmupRequests = requests
		return nil
	}
	if duration, err := flagvalue.ParseDuration(text); err == nil {
		o.Warmup = duration
		return nil
	}
	return errors.New("give a time such as 30s, or a number of requests")
}

// defineRequests declares the flags that say what the requests hold, and what is checked and kept of them.
func defineRequests(flags *pflag.FlagSet, o *replay.Options) {
	flagvalue.DefineChoice(flags, "cache",
		"the cache `policy`: fresh (default) allows hits only within a trial, none allows no hits, "+
			"and as-is allows any",
		&o.Cache, []flagvalue.Choice[replay.Cache]{
			{Name: "fresh", Value: replay.CacheFresh},
			{Name: "none", Value: replay.CacheNone},
			{Name: "as-is", Value: replay.CacheAsIs},
		})
	flags.BoolVar(&o.Prime, "prime", false,
		"before measuring, fill the cache with the history of each session that began before the capture")
	flagvalue.DefineChoice(flags, "replies",
		"the `answers` that go into later turns: recorded (default) uses those of the trace, "+
			"and live those of the target",
		&o.LiveReplies, []flagvalue.Choice[bool]{
			{Name: "recorded", Value: false},
			{Name: "live", Value: true},
		})
	flags.BoolVar(&o.NoPin, "no-pin", false, "let replies end by themselves, instead of at their recorded lengths")
	flags.BoolVar(&o.Verbatim, "verbatim", false, "send the stored bodies untouched; it implies --cache as-is")
	flags.Func("scale",
		"multiply prompt and reply lengths by this `factor`, using made-up text with the same shared prefixes",
		flagvalue.SetPositive(&o.Scale))
	flags.BoolVar(&o.IgnoreContext, "ignore-context", false, "go on although some requests exceed the target's context")
	flags.BoolVar(&o.NoPreflight, "no-preflight", false,
		"send no test requests first, and assume what the engine can do from its kind")
	flags.BoolVar(&o.KeepText, "keep-text", false, "store the bodies that were sent, and the replies")
}

// defineProfile declares the flags of the profiled round.
func defineProfile(flags *pflag.FlagSet, o *replay.Options) {
	flags.BoolVar(&o.Profile, "profile", false,
		"afterwards, record a short round under Nsight Systems, and store the profile with the run")
	flags.IntVar(&o.ProfileRequests, "profile-requests", 0,
		"the `number` of requests in that round (default: up to 64, or fewer if they are long)")
}

func setRepeats(o *replay.Options, text string) error {
	repeats, err := flagvalue.ParseWhole[int](text)
	if err != nil || repeats < 1 {
		return errors.New("give a whole number of at least 1")
	}
	o.Repeats = repeats
	return nil
}
