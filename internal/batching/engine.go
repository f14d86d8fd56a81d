package batching

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/reprise/reprise/traces"
)

// schedulingTime is how long it takes to put a step together. Requests that come within it still get in.
const schedulingTime = 50e-6

// Request is what an engine is asked for.
type Request struct {
	// Input and Output count its tokens. Each is at least 1.
	Input, Output int64
	// Prompt is nil unless it is known what the prompt shares with others.
	Prompt *Prefix
	// Cached, if known, is taken for what the prefix cache holds of the prompt.
	Cached traces.Optional[int64]
}

// maxInput and maxOutput are the longest prompt and reply that are played, since each of their steps takes some time.
const maxInput, maxOutput = 20_000_000, 2_000_000

// ErrTooLong is returned for a request that no model serves.
var ErrTooLong = errors.New("a request has over 20,000,000 tokens in its prompt, or over 2,000,000 in its reply")

// Check returns [ErrTooLong] or nil.
func (r *Request) Check() error {
	if r.Input > maxInput || r.Output > maxOutput {
		return ErrTooLong
	}
	return nil
}

// Job is a request on its way through an engine.
type Job struct {
	Request
	// Number is the caller's own.
	Number int
	// Sent is when it left the client. First and End are when its first and its last token came, and are set by the
	// engine.
	Sent, First, End float64
	// Hit is the tokens of its prompt that it found in the cache.
	Hit int64
	// Tokens has the time of each token, if the engine records them.
	Tokens []float64

	// ready is when it reaches the scheduler.
	ready float64
	// serial counts the jobs that the engine took before it.
	serial int64
	// unread counts the tokens that it has yet to prefill, and chunk those of them in the step under way.
	unread, chunk int64
	// generated counts its tokens. While it decodes, that leaves out those since the step joinedAt.
	generated, joinedAt int64
	wasAdmitted         bool
	// own holds its tokens beyond the prefix that it shares, and uses those of that prefix.
	own  entry
	uses []*entry
}

func (j *Job) length() int64 { return j.Input + j.generated }

// Engine is one replica. It takes requests first come, first served. Each step gives every running request a token, and
// fills the rest of its budget with prompts. If the KV cache runs out, the newest request is preempted, and prefills
// again.
//
// The steps between two events are all alike, so they are taken together as one stretch.
type Engine struct {
	// RecordsTokens makes it set [Job.Tokens].
	RecordsTokens bool
	// Peak is the most that it has had to do at once.
	Peak Extent
	// Preemptions counts the requests that had to give up their memory.
	Preemptions int64

	cost   Cost
	limits Limits
	memory *memory
	// opening is the prefix of [Cost.Opening].
	opening *Prefix
	// intakeFree is when the front end can take another request.
	intakeFree float64
	added      int64
	// waiting has the jobs that are yet to be admitted, and reading those in prefill, each in order.
	waiting, reading []*Job
	decoders         decoders
	stretch          stretch
	finished         []*Job
}

// Extent is how much an engine had to do at once.
type Extent struct {
	// Batch is the most requests that decoded together.
	Batch int64
	// Context is the longest that one request became.
	Context int64
}

// Or returns the larger of two extents in each respect.
func (e Extent) Or(other Extent) Extent {
	return Extent{Batch: max(e.Batch, other.Batch), Context: max(e.Context, other.Context)}
}

// stretch is some steps with the same requests. The zero value means that the engine is idle.
type stretch struct {
	start float64
	steps int64
	// first is the time of the first step. Each later one takes growth longer, as the contexts grow.
	first, growth float64
	decodes       bool
}

// endOf returns when so many of the steps have ended.
func (s *stretch) endOf(steps int64) float64 {
	n := float64(steps)
	return s.start + n*s.first + s.growth*n*(n-1)/2
}

// stopFor ends the stretch with the step that is under way at a time.
func (s *stretch) stopFor(at float64) {
	if s.steps > 1 {
		s.steps = 1 + int64(sort.Search(int(s.steps-1), func(i int) bool { return s.endOf(int64(i+1)) >= at }))
	}
}

// NewEngine returns an idle engine with an empty cache.
func NewEngine(cost Cost, limits Limits) *Engine {
	ranks := max(1, limits.Ranks)
	limits.KVTokens *= ranks
	limits.MaxBatch *= ranks
	limits.BatchTokens *= ranks
	e := &Engine{cost: cost, limits: limits, memory: newMemory(limits)}
	e.opening = &Prefix{parent: &Prefix{}, end: cost.Opening}
	e.limits.MaxBatch = cmp.Or(limits.MaxBatch, unlimited)
	e.limits.BatchTokens = cmp.Or(limits.BatchTokens, unlimited)
	return e
}

// Add takes a job at the time when it is sent, which must not be before that of an earlier job or after [Engine.Next].
func (e *Engine) Add(j *Job) {
	if j.Prompt == nil && !j.Cached.Valid && e.opening.end > 0 && e.opening.end < j.Input {
		j.Prompt = e.opening
	}
	e.intakeFree = max(e.intakeFree, j.Sent) + e.cost.Intake*float64(j.Input)
	j.ready = e.intakeFree + e.cost.Transit
	j.serial = e.added
	e.added++
	e.waiting = append(e.waiting, j)
	if len(e.waiting) == 1 {
		e.stretch.stopFor(j.ready)
	}
}

// Next returns the time of the engine's next event. It is infinite if the engine has nothing to do.
func (e *Engine) Next() float64 {
	switch {
	case e.stretch.steps > 0:
		return e.stretch.endOf(e.stretch.steps)
	case len(e.waiting) > 0:
		return e.waiting[0].ready
	default:
		return math.Inf(1)
	}
}

// Advance goes to the next event, and returns the jobs that end then. The list is valid until the next call.
func (e *Engine) Advance() []*Job {
	now := e.Next()
	e.finished = e.finished[:0]
	if e.stretch.steps > 0 {
		e.completeStretch(now)
	}
	e.planStretch(now)
	return e.finished
}

func (e *Engine) completeStretch(now float64) {
	if e.stretch.decodes {
		e.memory.pinned += e.stretch.steps * e.decoders.count()
		e.decoders.step(e.stretch.steps)
		e.recordTokens(e.decoders.jobs)
	}
	stillReading := e.reading[:0]
	for i, j := range e.reading {
		j.unread -= j.chunk
		j.chunk = 0
		if j.unread > 0 {
			stillReading = append(stillReading, j)
			continue
		}
		if j.generated == 0 {
			j.First = now
		}
		j.generated++
		e.memory.grow(j, 1)
		e.recordTokens(e.reading[i : i+1])
		e.decoders.add(j)
	}
	e.reading = stillReading
	for j := e.decoders.takeFinished(); j != nil; j = e.decoders.takeFinished() {
		j.End = now
		e.Peak.Context = max(e.Peak.Context, j.length())
		e.memory.release(j)
		e.finished = append(e.finished, j)
	}
	e.memory.evict()
}

func (e *Engine) recordTokens(jobs []*Job) {
	if !e.RecordsTokens {
		return
	}
	for _, j := range jobs {
		for step := range e.stretch.steps {
			j.Tokens = append(j.Tokens, e.stretch.endOf(step+1))
		}
	}
}

func (e *Engine) running() int64 { return e.decoders.count() + int64(len(e.reading)) }

func (e *Engine) planStretch(now float64) {
	hasPreempted := e.makeRoom()
	batch := Batch{Decoding: e.decoders.count(), Context: e.decoders.context}
	budget := e.limits.BatchTokens
	if !e.limits.PrefillsAlone {
		budget -= batch.Decoding
	}
	for _, j := range e.reading {
		budget -= batch.addChunk(j, budget)
	}
	for budget > 0 && !hasPreempted && e.admit(now) {
		budget -= batch.addChunk(e.reading[len(e.reading)-1], budget)
	}

	var steps int64
	if batch.Prefill > 0 {
		steps = 1
		if e.limits.PrefillsAlone {
			batch.Decoding = 0
		}
	} else if batch.Decoding > 0 {
		steps = max(1, min(e.decoders.stepsToFirstEnd(), e.memory.free()/batch.Decoding))
	}
	e.Peak.Batch = max(e.Peak.Batch, batch.Decoding)
	e.stretch = stretch{
		start:   now,
		steps:   steps,
		first:   e.cost.Step(batch),
		growth:  e.cost.Context * float64(batch.Decoding),
		decodes: batch.Decoding > 0,
	}
	if len(e.waiting) > 0 && e.waiting[0].ready > now {
		e.stretch.stopFor(e.waiting[0].ready)
	}
}

// makeRoom preempts the newest requests until each of the others can have one more token. It reports whether it did.
func (e *Engine) makeRoom() (hasPreempted bool) {
	for e.running() > 1 && e.memory.free() < e.running() {
		var newest *Job
		if last := len(e.reading) - 1; last >= 0 {
			newest = e.reading[last]
			e.reading = e.reading[:last]
			// What it has not read yet is in no cache.
			e.memory.grow(newest, -min(newest.unread, newest.own.held))
		} else {
			newest = e.decoders.takeNewest()
		}
		e.memory.release(newest)
		e.waiting = slices.Insert(e.waiting, 0, newest)
		e.Preemptions++
		hasPreempted = true
	}
	return hasPreempted
}

// addChunk adds as much of a job's prompt as a budget allows, and returns how much that is.
func (b *Batch) addChunk(j *Job, budget int64) int64 {
	j.chunk = max(0, min(j.unread, budget))
	read := j.length() - j.unread
	b.Prefill += j.chunk
	b.Attended += j.chunk * (read + j.chunk/2)
	return j.chunk
}

// admit starts the first waiting job, if it has arrived and there is room. It reports whether it did.
func (e *Engine) admit(now float64) bool {
	running := e.running()
	if len(e.waiting) == 0 || e.waiting[0].ready > now+schedulingTime || running >= e.limits.MaxBatch {
		return false
	}
	j := e.waiting[0]
	found, ok := e.memory.admit(j, running+1)
	if !ok {
		return false
	}
	if !e.limits.NoReuse {
		found = max(found, e.cost.Template)
	}
	if j.Cached.Valid && !j.wasAdmitted && !e.limits.NoReuse {
		found = j.Cached.Value
	}
	// The last token is always computed, since that gives the next one.
	found = max(0, min(found, j.length()-1))
	if !j.wasAdmitted {
		j.Hit = found
	}
	j.wasAdmitted = true
	j.unread = j.length() - found
	e.waiting = e.waiting[1:]
	e.reading = append(e.reading, j)
	return true
}
