package batching

import (
	"slices"
	"sync"
)

// mendCuts finds out whether the loads are pieces of longer logs. Their last requests were then slowed by later ones
// that are missing. If a fit to all the requests explains the others far worse than a fit to those alone, only they
// count.
func (m *Model) mendCuts() {
	const needed = 0.5
	early := m.problem
	early.targets = nil
	for _, t := range m.problem.targets {
		early.targets = append(early.targets, t.withoutTail())
	}
	if slices.Equal(early.targets, m.problem.targets) {
		return
	}
	var toAll solution
	var solving sync.WaitGroup
	solving.Go(func() { toAll = m.problem.solve(quickStarts, 1) })
	toEarly := early.solve(quickStarts, 1)
	solving.Wait()
	if toEarly.loss < needed*early.loss(&toAll) {
		m.problem = early
		m.WasCut = true
	}
}

// withoutTail returns the target with only those requests counting that ended before the last was sent. It returns the
// target itself if that cannot have been cut, or if too few would be left.
func (t *target) withoutTail() *target {
	load := *t.Load
	load.Windows = slices.Clone(load.Windows)
	for w := range load.Windows {
		requests := slices.Clone(load.Windows[w].Requests)
		for i := range requests {
			r := &requests[i]
			r.Counts = r.Counts && r.Sent+r.EndToEnd <= requests[len(requests)-1].Sent
		}
		load.Windows[w].Requests = requests
	}
	if !t.mayBeCut || load.Requests() < minRequests || load.Requests() == t.Requests() {
		return t
	}
	return newTarget(&load)
}
