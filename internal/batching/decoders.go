package batching

import (
	"cmp"
	"container/heap"
	"slices"
)

// decoders is the jobs that get a token in each step. A step only moves a counter, however many they are, and a job
// learns of its tokens when it leaves. The zero value is empty.
type decoders struct {
	// jobs is a heap, with the one that ends first on top.
	jobs []*Job
	// steps counts the steps so far, and context the tokens that the jobs have.
	steps, context int64
}

func (d *decoders) count() int64 { return int64(len(d.jobs)) }

func (d *decoders) add(j *Job) {
	j.joinedAt = d.steps
	d.context += j.length()
	heap.Push(d, j)
}

// step gives each job so many tokens.
func (d *decoders) step(steps int64) {
	d.steps += steps
	d.context += steps * d.count()
}

// lastStep returns the step that gives a job its last token.
func lastStep(j *Job) int64 { return j.joinedAt + j.Output - j.generated }

// stepsToFirstEnd needs at least one job.
func (d *decoders) stepsToFirstEnd() int64 { return lastStep(d.jobs[0]) - d.steps }

// takeFinished removes a job that has all its tokens. It returns nil if there is none.
func (d *decoders) takeFinished() *Job {
	if len(d.jobs) == 0 || d.stepsToFirstEnd() > 0 {
		return nil
	}
	return d.take(0)
}

// takeNewest removes the job that arrived last, of at least one.
func (d *decoders) takeNewest() *Job {
	newest := slices.MaxFunc(d.jobs, func(a, b *Job) int { return cmp.Compare(a.serial, b.serial) })
	return d.take(slices.Index(d.jobs, newest))
}

func (d *decoders) take(i int) *Job {
	j := heap.Remove(d, i).(*Job)
	tokens := d.steps - j.joinedAt
	j.generated += tokens
	j.own.held += tokens
	d.context -= j.length()
	return j
}

// The methods below implement [heap.Interface].

func (d *decoders) Len() int { return len(d.jobs) }

func (d *decoders) Less(a, b int) bool { return lastStep(d.jobs[a]) < lastStep(d.jobs[b]) }

func (d *decoders) Swap(a, b int) { d.jobs[a], d.jobs[b] = d.jobs[b], d.jobs[a] }

func (d *decoders) Push(job any) { d.jobs = append(d.jobs, job.(*Job)) }

func (d *decoders) Pop() any {
	last := len(d.jobs) - 1
	j := d.jobs[last]
	d.jobs = d.jobs[:last]
	return j
}
