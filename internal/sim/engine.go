// Package sim is a simulated inference engine with a simulated GPU. It shares no
// code with the packages that read replies and profiles, so that a mistake in one
// cannot cancel its twin in the other.
package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Fault is a flaw that can be planted in the engine.
type Fault string

// The faults.
const (
	NoFault Fault = "none"
	// SyncFault waits for each step's tokens, as `.item()` does, and only then
	// spends FaultCost preparing the next, while the GPU idles.
	SyncFault Fault = "sync"
)

// Config sets the engine's costs. A step takes PrefillPerToken for each prompt
// token in it, and if any request is decoding, DecodeStep and DecodePerRequest
// for each such request.
type Config struct {
	Model                                         string
	PrefillPerToken, DecodeStep, DecodePerRequest time.Duration
	// MaxBatch is the most requests served at once; the rest queue.
	MaxBatch int
	// ChunkTokens is the most prompt tokens in one step.
	ChunkTokens int
	// CacheTokens is the size of the prefix cache; 0 turns it off.
	CacheTokens int
	Fault       Fault
	FaultCost   time.Duration
	// KeepTimeline keeps the first MaxTimelineSteps steps for [Engine.WriteProfile].
	KeepTimeline bool
}

// DefaultConfig is about a small model on a large GPU.
func DefaultConfig() Config {
	return Config{
		Model: "simulated", PrefillPerToken: 25 * time.Microsecond,
		DecodeStep: 5 * time.Millisecond, DecodePerRequest: 50 * time.Microsecond,
		MaxBatch: 64, ChunkTokens: 2048, CacheTokens: 1 << 20,
		Fault: NoFault, FaultCost: 3 * time.Millisecond,
	}
}

const (
	// MaxTimelineSteps bounds the profile to a few hundred megabytes.
	MaxTimelineSteps = 100_000
	// shortestStep leaves the simulated host time to launch the next one.
	shortestStep = 100 * time.Microsecond
)

func (c Config) validate() error {
	switch {
	case c.PrefillPerToken < 0 || c.DecodeStep < 0 || c.DecodePerRequest < 0 || c.CacheTokens < 0:
		return errors.New("costs and the cache size cannot be negative")
	case c.MaxBatch < 1 || c.ChunkTokens < 1:
		return errors.New("the batch and chunk sizes must be at least 1")
	case c.Fault != NoFault && c.Fault != SyncFault:
		return fmt.Errorf("unknown fault %q; the faults are %q and %q", c.Fault, NoFault, SyncFault)
	case c.Fault != NoFault && c.FaultCost < shortestStep:
		return fmt.Errorf("a fault must cost at least %v", shortestStep)
	}
	return nil
}

// Engine batches requests continuously. Its steps follow a schedule of their own
// that the wall clock only paces, so a late timer does not slow later steps.
type Engine struct {
	config  Config
	started time.Time
	cache   *prefixCache

	mu      sync.Mutex
	waiting []*sequence
	arrived chan struct{}

	steps    []step
	requests atomic.Int64
}

// sequence is one request inside the engine.
type sequence struct {
	prompt, output []string
	arrival        time.Time
	prefilled      int
	// cached is set before the first token is.
	cached    int
	generated atomic.Int64
	progress  chan struct{}
	abandoned atomic.Bool
}

// step is one forward pass, timed from the start of the engine.
type step struct {
	start, end time.Duration
	decodeOnly bool
	batch      int
}

// New returns an engine that serves requests while [Engine.Run] runs.
func New(config Config) (*Engine, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	return &Engine{config: config, started: time.Now(), cache: newPrefixCache(config.CacheTokens), arrived: make(chan struct{}, 1)}, nil
}

func (e *Engine) submit(prompt, output []string) *sequence {
	s := &sequence{prompt: prompt, output: output, progress: make(chan struct{}, 1)}
	e.mu.Lock()
	s.arrival = time.Now()
	e.waiting = append(e.waiting, s)
	e.mu.Unlock()
	signal(e.arrived)
	return s
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run steps the engine until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	var running []*sequence
	free := e.started
	for {
		var start time.Time
		if running, start = e.admit(running, free); len(running) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-e.arrived:
				continue
			}
		}
		producing, planned := e.plan(running, start)
		free = e.started.Add(planned.end)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(free)):
		}
		if e.config.KeepTimeline && len(e.steps) < MaxTimelineSteps {
			e.steps = append(e.steps, planned)
		}
		for _, s := range producing {
			e.produce(s)
		}
		if e.config.Fault == SyncFault {
			free = free.Add(e.config.FaultCost)
		}
	}
}

// admit drops what has ended, and fills the batch with what has arrived by the
// start of the next step.
func (e *Engine) admit(running []*sequence, free time.Time) (batch []*sequence, start time.Time) {
	ended := func(s *sequence) bool { return s.abandoned.Load() || int(s.generated.Load()) == len(s.output) }
	running = slices.DeleteFunc(running, ended)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting = slices.DeleteFunc(e.waiting, ended)
	if start = free; len(running) == 0 && len(e.waiting) > 0 && e.waiting[0].arrival.After(free) {
		start = e.waiting[0].arrival
	}
	for len(e.waiting) > 0 && len(running) < e.config.MaxBatch && !e.waiting[0].arrival.After(start) {
		s := e.waiting[0]
		// The last prompt token is always computed: it gives the first output token.
		s.cached = e.cache.match(s.prompt[:len(s.prompt)-1])
		s.prefilled = s.cached
		running, e.waiting = append(running, s), e.waiting[1:]
	}
	return running, start
}

// plan returns the next step, and the sequences that it gives a token.
func (e *Engine) plan(running []*sequence, start time.Time) (producing []*sequence, planned step) {
	var prefillTokens, decoding int
	for _, s := range running {
		if s.prefilled == len(s.prompt) {
			decoding++
		} else {
			chunk := min(len(s.prompt)-s.prefilled, e.config.ChunkTokens-prefillTokens)
			s.prefilled, prefillTokens = s.prefilled+chunk, prefillTokens+chunk
		}
		if s.prefilled == len(s.prompt) {
			producing = append(producing, s)
		}
	}
	cost := time.Duration(prefillTokens) * e.config.PrefillPerToken
	if decoding > 0 {
		cost += e.config.DecodeStep + time.Duration(decoding)*e.config.DecodePerRequest
	}
	offset := start.Sub(e.started)
	return producing, step{start: offset, end: offset + max(cost, shortestStep), decodeOnly: prefillTokens == 0, batch: len(running)}
}

func (e *Engine) produce(s *sequence) {
	switch generated := int(s.generated.Load()) + 1; generated {
	case len(s.output): // like a real engine, it keeps what it generated too
		e.cache.add(slices.Concat(s.prompt, s.output))
	case 1:
		e.cache.add(s.prompt)
	}
	s.generated.Add(1)
	signal(s.progress)
}
