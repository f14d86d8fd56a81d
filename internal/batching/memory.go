package batching

import (
	"cmp"
	"container/list"
	"slices"
)

// memory is the KV cache of one replica. What no running request uses stays in it until its room is needed. The least
// recently used tokens then go first, and so a prompt's end before its start.
type memory struct {
	limits   Limits
	capacity int64
	// pinned counts the tokens that running requests use, and idle the others.
	pinned, idle int64
	// shared has the entry of each prefix of which anything is held.
	shared map[*Prefix]*entry
	// unused lists the entries that no request uses, the oldest first.
	unused list.List
}

// entry is what the cache holds of a prefix's stretch, or of the tokens that are one request's own.
type entry struct {
	// prefix is nil for a request's own tokens.
	prefix *Prefix
	held   int64
	// users counts the running requests that have it, and copies the most that ever had it at once.
	users, copies int
	// place is where it is among the unused. It is nil if it is not.
	place *list.Element
}

func newMemory(limits Limits) *memory {
	return &memory{limits: limits, capacity: cmp.Or(limits.KVTokens, unlimited), shared: map[*Prefix]*entry{}}
}

func (m *memory) free() int64 { return m.capacity - m.pinned }

// sharedPart returns the last prefix of a job that other jobs may share, or nil if there is none.
func (m *memory) sharedPart(j *Job) *Prefix {
	if m.limits.NoReuse {
		return nil
	}
	return j.Prompt
}

// admit pins all that a job has so far, if that leaves a reserve free. It returns how many of those tokens were held.
func (m *memory) admit(j *Job, reserve int64) (found int64, ok bool) {
	own := j.length()
	var needed int64
	if whole := m.sharedPart(j); whole != nil {
		own = max(0, own-whole.end)
		for p := whole; p.parent != nil; p = p.parent {
			if e := m.shared[p]; e == nil || e.users == 0 {
				needed += p.tokens()
			}
		}
	}
	// The first request is always let in, since its prefix may have been measured a little longer by another.
	if needed+own+reserve > m.free() && m.pinned > 0 {
		return 0, false
	}

	// The walk goes from the end to the start, so a gap forgets all that lay behind it.
	found = j.own.held
	m.pin(&j.own, own)
	for p := m.sharedPart(j); p != nil && p.parent != nil; p = p.parent {
		e := m.shared[p]
		if e == nil {
			e = &entry{prefix: p}
			m.shared[p] = e
		}
		held := e.held
		if m.limits.HasSlots && e.users >= e.copies {
			held = 0 // Each copy is in a slot that is busy.
		}
		if held < p.tokens() {
			found = 0
		}
		found += held
		m.pin(e, p.tokens())
		j.uses = append(j.uses, e)
	}
	m.evict()
	return found, true
}

// pin gives an entry one more user, and so many tokens.
func (m *memory) pin(e *entry, tokens int64) {
	if e.users == 0 {
		if e.place != nil {
			m.unused.Remove(e.place)
			e.place = nil
			m.idle -= e.held
		}
		e.held = tokens
		m.pinned += tokens
	}
	e.users++
	e.copies = max(e.copies, e.users)
}

// grow gives a running job more tokens. The caller must then evict.
func (m *memory) grow(j *Job, tokens int64) {
	j.own.held += tokens
	m.pinned += tokens
}

// release lets go of a job's tokens.
func (m *memory) release(j *Job) {
	m.unpin(&j.own)
	for _, e := range j.uses {
		m.unpin(e)
	}
	j.uses = slices.Delete(j.uses, 0, len(j.uses))
}

func (m *memory) unpin(e *entry) {
	e.users--
	if e.users > 0 {
		return
	}
	m.pinned -= e.held
	switch {
	case m.limits.NoReuse:
		e.held = 0
	case m.limits.KVTokens > 0 && !m.limits.HasSlots:
		m.idle += e.held
		e.place = m.unused.PushBack(e)
	}
}

// evict drops unused tokens until all fit.
func (m *memory) evict() {
	for m.idle > max(0, m.free()) {
		oldest := m.unused.Front().Value.(*entry)
		dropped := min(oldest.held, m.idle-m.free())
		oldest.held -= dropped
		m.idle -= dropped
		if oldest.held == 0 {
			m.unused.Remove(oldest.place)
			oldest.place = nil
			delete(m.shared, oldest.prefix)
		}
	}
}
