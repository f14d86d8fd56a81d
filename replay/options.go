package replay

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/traces"
)

// Options says how a trace is sent. The zero value sends it once, with the recorded timing and output lengths, on a
// cache that nothing earlier has warmed.
//
// Each combination of the values in Speeds, Loads and Concurrencies is a load level, and gets a trial of its own.
type Options struct {
	// Timing says when each request leaves. Empty means [TimingRecorded].
	Timing Timing
	// Speeds divide the recorded times, so 2 sends the trace in half the time. Empty means 1.
	Speeds []float64
	// Loads multiply the number of sessions, by cloning whole sessions or leaving some out. Empty means 1.
	Loads []float64
	// Concurrencies close the loop: so many requests are kept in flight or, with [TimingCausal], so many sessions.
	// Empty means an open loop, in which requests leave on schedule however slow the engine is.
	Concurrencies []int
	// Repeats plays the trace so many times in a row in each trial, with fresh sessions each time, and multiplies
	// Duration. Zero means 1.
	Repeats int

	// MaxIdle shortens every longer pause to this length. Zero keeps the pauses.
	MaxIdle time.Duration
	// Duration ends the sending this long after the warm-up. Zero sends the whole trace.
	Duration time.Duration
	// Warmup is the time at the start of a trial whose requests are sent but not measured. Zero means none.
	Warmup time.Duration
	// WarmupRequests is the number of requests at the start of a trial that are not measured. Zero means none.
	WarmupRequests int
	// Timeout fails a request that takes longer. Zero means 10 minutes.
	Timeout time.Duration
	// StallTimeout fails a request that gets no byte for this long. Zero means no limit.
	StallTimeout time.Duration

	// Cache says what the engine's prefix cache may hit. Empty means [CacheFresh], or [CacheAsIs] with Verbatim.
	Cache Cache
	// NoPin lets replies end by themselves. Otherwise each is pinned: the engine is told to generate exactly the
	// recorded number of tokens.
	NoPin bool
	// Verbatim sends the stored bodies untouched. It implies NoPin.
	Verbatim bool
	// Scale multiplies the lengths of prompts and replies. Unless it is 1, all text is made up. Zero means 1.
	Scale float64
	// Prime first sends the history of each session that the capture joined midway, so that it is in the cache.
	Prime bool
	// LiveReplies puts the target's own replies into later turns, in place of the recorded ones. It needs
	// [TimingCausal] or a closed loop.
	LiveReplies bool
	// KeepText stores the text of requests and replies in the run. Otherwise the run holds no text.
	KeepText bool
	// IgnoreContext sends a trace even if some of its requests are longer than the target's context.
	IgnoreContext bool
	// NoPreflight makes the engine generate nothing before the trace. Its abilities are then assumed from its kind.
	NoPreflight bool

	// Profile adds a trial under a profiler for each level, after all the measured rounds.
	Profile bool
	// ProfileRequests is the number of requests in a profiled trial. Zero means as many as keep the profile small.
	ProfileRequests int

	// SLO starts a search for the highest load at which enough requests meet it. A list of levels bounds the search,
	// and a single level is where it starts. The zero value means no search.
	SLO traces.SLO
	// SLOShare is the share of the requests that must meet the SLO, up to 1. Zero means 0.9.
	SLOShare float64
	// SLOPercentiles are further limits, each on one percentile. They too start a search.
	SLOPercentiles []traces.PercentileLimit
}

// Timing says when a request leaves.
type Timing string

const (
	// TimingRecorded sends each request at its recorded offset, whatever became of the others.
	TimingRecorded Timing = "recorded"
	// TimingCausal starts each session at its recorded offset. A later turn leaves when the turns that it depends on
	// have ended, and its recorded think time has passed.
	TimingCausal Timing = "causal"
)

// Cache says what an engine's prefix cache may hit.
type Cache string

const (
	// CacheFresh lets a request hit only what its own trial has sent.
	CacheFresh Cache = "fresh"
	// CacheNone lets a request hit nothing.
	CacheNone Cache = "none"
	// CacheAsIs also lets a request hit what earlier trials and runs have left.
	CacheAsIs Cache = "as-is"
)

const defaultTimeout = 10 * time.Minute

// These are the bounds of the options. minFactor is the least speed, load and scale.
const (
	minFactor      = 0.001
	maxSpeed       = 1e6
	maxLoad        = 1000
	maxConcurrency = 100_000
	maxScale       = 100
	maxLevels      = 1000
	maxRepeats     = 1024
)

func (o Options) withDefaults() Options {
	if o.Verbatim {
		o.Cache = cmp.Or(o.Cache, CacheAsIs)
		o.NoPin = true
	}
	o.Timing = cmp.Or(o.Timing, TimingRecorded)
	o.Cache = cmp.Or(o.Cache, CacheFresh)
	o.Scale = cmp.Or(o.Scale, 1)
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	o.SLOShare = cmp.Or(o.SLOShare, trials.SLOShare)
	return o
}

// searches reports whether the options ask for a search for the highest load that meets an SLO.
func (o Options) searches() bool { return !o.objective().IsZero() }

func (o Options) objective() traces.Objective {
	return traces.Objective{SLO: o.SLO, Share: o.SLOShare, Percentiles: o.SLOPercentiles}
}

// clones reports whether any trial may play a session more than once, apart from those that a search lengthens.
func (o Options) clones() bool {
	mayRaiseLoad := o.searches() && o.axis() == loadAxis && len(o.Loads) < 2
	return mayRaiseLoad || o.Repeats > 1 || slices.ContainsFunc(o.Loads, func(load float64) bool { return load > 1 })
}

// policy returns how the requests of a trial with the given salt are changed.
func (o Options) policy(salt uint64) compose.Policy {
	return compose.Policy{
		Verbatim:    o.Verbatim,
		Pin:         !o.NoPin,
		LiveReplies: o.LiveReplies,
		Scale:       o.Scale,
		Salted:      o.Cache != CacheAsIs,
		Unique:      o.Cache == CacheNone,
		Salt:        salt,
	}
}

// check returns the first mistake in options as the user gave them, without their defaults.
func (o Options) check(targets []Target) error {
	full := o.withDefaults()
	if err := full.checkRanges(); err != nil {
		return err
	}
	if len(o.Concurrencies) > 0 && o.Timing == TimingRecorded {
		return errors.New("--concurrency replaces the recorded timing; leave out --timing recorded")
	}
	if err := full.checkSchedule(); err != nil {
		return err
	}
	if err := full.checkVerbatim(targets); err != nil {
		return err
	}
	if full.ProfileRequests > 0 && !full.Profile {
		return errors.New("--profile-requests goes with --profile")
	}
	if full.Prime && full.Cache == CacheNone {
		return errors.New("--prime fills a cache that --cache none cannot hit")
	}
	return nil
}

// checkRanges checks each option by itself.
func (o Options) checkRanges() error {
	shortestTime := min(o.MaxIdle, o.Duration, o.Warmup, o.Timeout, o.StallTimeout)
	switch {
	case o.Timing != TimingRecorded && o.Timing != TimingCausal:
		return errors.New("--timing must be recorded or causal")
	case o.Cache != CacheFresh && o.Cache != CacheNone && o.Cache != CacheAsIs:
		return errors.New("--cache must be fresh, none or as-is")
	case !allWithin(minFactor, maxSpeed, o.Speeds...):
		return errors.New("--speed must be from 0.001 to 1,000,000")
	case !allWithin(minFactor, maxLoad, o.Loads...):
		return errors.New("--load must be from 0.001 to 1,000")
	case !allWithin(1, maxConcurrency, o.Concurrencies...):
		return errors.New("--concurrency must be from 1 to 100,000")
	case !allWithin(0, maxRepeats, o.Repeats):
		return errors.New("--repeat must be from 1 to 1,024")
	case !allWithin(minFactor, maxScale, o.Scale):
		return errors.New("--scale must be from 0.001 to 100")
	case !allWithin(minFactor, 1, o.SLOShare):
		return errors.New("--slo-share must be above 0, and at most 1")
	case shortestTime < 0 || o.WarmupRequests < 0 || o.ProfileRequests < 0:
		return errors.New("a time or a count cannot be negative")
	case max(1, len(o.Speeds))*max(1, len(o.Loads))*max(1, len(o.Concurrencies)) > maxLevels:
		return errors.New("a sweep can have at most 1,000 levels")
	}
	return o.objective().Check()
}

// allWithin reports whether every value is a number from low to high.
func allWithin[T int | int64 | float64](low, high T, values ...T) bool {
	for _, value := range values {
		if value < low || value > high || math.IsNaN(float64(value)) {
			return false
		}
	}
	return true
}

// checkSchedule checks that the options for timing and load go together.
func (o Options) checkSchedule() error {
	closedLoop := len(o.Concurrencies) > 0
	causal := o.Timing == TimingCausal
	lists := 0
	for _, values := range []int{len(o.Speeds), len(o.Loads), len(o.Concurrencies)} {
		if values > 1 {
			lists++
		}
	}
	switch {
	case closedLoop && len(o.Loads) > 0:
		return errors.New("--concurrency sets the load by itself; leave out --load")
	case closedLoop && !causal && (len(o.Speeds) > 0 || o.MaxIdle > 0):
		return errors.New(
			"--concurrency has no pauses for --speed or --max-idle to shorten; add --timing causal to keep think time")
	case o.LiveReplies && !causal && !closedLoop:
		return errors.New("--replies live needs each turn to wait for the one before; add --timing causal")
	case o.searches() && lists > 1:
		return errors.New("--slo varies only one of --speed, --load and --concurrency; give a list for only one")
	}
	return nil
}

// checkVerbatim refuses, beside Verbatim, every option that would change a body.
func (o Options) checkVerbatim(targets []Target) error {
	switch {
	case !o.Verbatim:
		return nil
	case o.Cache != CacheAsIs:
		return errors.New("--verbatim cannot add cache marks to the prompts, so it goes only with --cache as-is")
	case o.Scale != 1 || o.LiveReplies:
		return errors.New("--verbatim leaves the bodies untouched, so it cannot go with --scale or --replies live")
	case o.clones():
		return errors.New("with --verbatim, a cloned session would repeat its original's prompts; " +
			"raise the load with --speed or --concurrency")
	case slices.ContainsFunc(targets, func(t Target) bool { return t.Model != "" }):
		return errors.New("--verbatim sends the recorded model; leave out --model")
	}
	return nil
}
