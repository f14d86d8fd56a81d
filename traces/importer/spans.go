package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

// spanKind is what a span of a tracing tool stands for.
type spanKind uint8

const (
	otherSpan spanKind = iota
	// callSpan is a call of a model, which has a row.
	callSpan
	toolSpan
	agentSpan
)

const (
	// spanIDKind starts the id of a span's row.
	spanIDKind = "span"
	// maxSpanDepth ends a loop of parents.
	maxSpanDepth = 256
)

// span is what is kept of a span, of which an export may have millions. Its ids are hashes.
type span struct {
	id, parent, trace uint64
	// session is a position in [spanTree.sessions], from 1. It is 0 if the span names none.
	session int32
	// name tells the spans of different instrumentations apart.
	name uint16
	kind spanKind
	// inner counts the calls that are directly inside a call, up to two.
	inner uint8
}

// spanNames is how a tracing tool names a span and its place.
type spanNames struct {
	trace, id, parent, name, session string
}

// addSpan keeps a span. If it is a call, row is its request, and gets its id.
func (f *file) addSpan(names spanNames, kind spanKind, row *traces.Row) {
	s := span{
		id:      hashOf(names.trace, names.id),
		trace:   hashOf(names.trace),
		session: f.batch.links.spans.sessionNumber(asName(names.session)),
		name:    uint16(hashOf(names.name)),
		kind:    kind,
	}
	if names.id == "" {
		s.id = hashOf(f.path, strconv.Itoa(len(f.spans)))
	}
	if names.parent != "" {
		s.parent = hashOf(names.trace, names.parent)
	}
	f.spans = append(f.spans, s)
	if kind == callSpan {
		f.batch.links.isNeeded = true
		row.ID = idOfHash(spanIDKind, s.id)
		row.Order.SessionHint = names.trace
	}
}

// spanTree has the spans of all the files.
type spanTree struct {
	all      []span
	sessions []string
	numbers  map[string]int32
}

func (t *spanTree) sessionNumber(name string) int32 {
	if name == "" || len(name) > maxNameBytes {
		return 0
	}
	if t.numbers[name] == 0 {
		if t.numbers == nil {
			t.numbers = map[string]int32{}
		}
		t.sessions = append(t.sessions, name)
		t.numbers[name] = int32(len(t.sessions))
	}
	return t.numbers[name]
}

// find returns the span with an id, or nil. The spans must be sorted.
func (t *spanTree) find(id uint64) *span {
	i, found := slices.BinarySearchFunc(t.all, id, func(s span, id uint64) int { return cmp.Compare(s.id, id) })
	if !found {
		return nil
	}
	return &t.all[i]
}

// ancestors returns the spans around one, from the inside out.
func (t *spanTree) ancestors(s *span) (around []*span) {
	for s = t.find(s.parent); s != nil && len(around) < maxSpanDepth; s = t.find(s.parent) {
		around = append(around, s)
	}
	return around
}

// outerCall returns the call that a call is a part of, or nil. One that a tool made stands by itself.
func (t *spanTree) outerCall(s *span) *span {
	for _, outer := range t.ancestors(s) {
		if outer.kind == toolSpan || outer == s {
			return nil
		}
		if outer.kind == callSpan {
			return outer
		}
	}
	return nil
}

// callMerger makes one row of the spans that stand for one call. A framework, a client library and an engine may each
// have one, inside one another or side by side. The innermost counts, and takes from the others what it lacks.
type callMerger struct {
	tree *spanTree
	emit func(*traces.Row) error
	// calls counts the innermost calls of each trace.
	calls map[uint64]int
	// outer has the rows that wait for the one call inside them.
	outer map[uint64]*traces.Row
	// waiting has the latest rows, of which the next one may be a twin.
	waiting []spanRow
}

type spanRow struct {
	*traces.Row
	span *span
}

// newMerger returns a merger of the tree's calls, which passes each on when it is whole.
func (t *spanTree) newMerger(emit func(*traces.Row) error) *callMerger {
	slices.SortStableFunc(t.all, func(a, b span) int { return cmp.Compare(a.id, b.id) })
	t.all = slices.CompactFunc(t.all, func(a, b span) bool { return a.id == b.id })
	m := &callMerger{tree: t, emit: emit, calls: map[uint64]int{}, outer: map[uint64]*traces.Row{}}
	for i := range t.all {
		if t.all[i].kind != callSpan {
			continue
		}
		if outer := t.outerCall(&t.all[i]); outer != nil {
			outer.inner = min(2, outer.inner+1)
		}
	}
	for _, s := range t.all {
		if s.kind == callSpan && s.inner == 0 {
			m.calls[s.trace]++
		}
	}
	return m
}

// add takes the next row in arrival order, which need not be a span's.
func (m *callMerger) add(row *traces.Row) error {
	hash, isSpan := strings.CutPrefix(row.ID, spanIDKind+"-")
	id, _ := strconv.ParseUint(hash, 16, 64) // Any other id finds no span.
	s := m.tree.find(id)
	if !isSpan || s == nil {
		return m.emit(row)
	}
	m.place(row, s)
	if around := m.tree.outerCall(s); around != nil && m.outer[around.id] != nil {
		takeFromOuter(row, m.outer[around.id])
		delete(m.outer, around.id)
	}
	if s.inner == 1 {
		m.outer[s.id] = row
	}
	if s.inner > 0 {
		return nil
	}
	next := spanRow{Row: row, span: s}
	if i := slices.IndexFunc(m.waiting, next.isTwinOf); i >= 0 {
		takeFromOuter(row, m.waiting[i].Row)
		m.waiting = slices.Delete(m.waiting, i, i+1)
	}
	m.waiting = append(m.waiting, next)
	const mostWaiting = 64
	if len(m.waiting) <= mostWaiting {
		return nil
	}
	oldest := m.waiting[0]
	m.waiting = slices.Delete(m.waiting, 0, 1)
	return m.emit(oldest.Row)
}

func (m *callMerger) flush() error {
	for _, row := range m.waiting {
		if err := m.emit(row.Row); err != nil {
			return err
		}
	}
	return nil
}

// place gives a row its session and its agent. Without a session's name, a trace of several calls is one. An agent that
// works inside another is a sub-agent.
func (m *callMerger) place(row *traces.Row, s *span) {
	session := s.session
	var agents []*span
	for _, outer := range m.tree.ancestors(s) {
		session = cmp.Or(session, outer.session)
		// A framework may wrap one agent in two spans, so a sub-agent must also be inside a tool.
		if outer.kind == agentSpan && len(agents) == 0 || outer.kind == toolSpan && len(agents) == 1 {
			agents = append(agents, outer)
		}
	}
	if session != 0 {
		row.Order.SessionHint = m.tree.sessions[session-1]
	} else if m.calls[s.trace] < 2 {
		row.Order.SessionHint = ""
	}
	if len(agents) == 2 && row.Order.SessionHint != "" {
		row.Order.AgentHint = fmt.Sprintf("agent-%08x", uint32(agents[0].id>>32))
	}
}

// isTwinOf reports whether a row is the same call as one that started before it. A failed call has no response id, so
// it must fill the other's time, and come from another instrumentation.
func (r spanRow) isTwinOf(earlier spanRow) bool {
	const slack = 10 * time.Millisecond
	startsLater := time.Duration(r.Time.Sent - earlier.Time.Sent)
	endsSooner := earlier.Time.End.Value - r.Time.End.Value - startsLater
	if r.span.name == earlier.span.name || startsLater > earlier.Time.End.Value {
		return false
	}
	if id := earlier.Order.ResponseID; id != "" {
		// vLLM may add to the id that its client sees.
		return r.Order.ResponseID == id || strings.HasPrefix(r.Order.ResponseID, id+"-")
	}
	return !r.Succeeded() && !earlier.Succeeded() && startsLater < slack && endsSooner >= 0 && endsSooner < slack
}

// takeFromOuter gives a call what only a span around it has.
func takeFromOuter(row, outer *traces.Row) {
	if row.Request.Body == nil && outer.Request.Body != nil {
		takeText(row, outer)
	}
	row.Request.Model = cmp.Or(row.Request.Model, outer.Request.Model)
	row.Order.ResponseID = cmp.Or(row.Order.ResponseID, outer.Order.ResponseID)
	row.Reply.FinishReason = cmp.Or(row.Reply.FinishReason, outer.Reply.FinishReason)
	row.Reply.ToolCalls = cmp.Or(row.Reply.ToolCalls, outer.Reply.ToolCalls)

	own := row.Reply.Usage
	if own.InputEstimated && outer.Reply.Usage.Input.Valid && !outer.Reply.Usage.InputEstimated {
		own = traces.Usage{}
	}
	own = orUsage(own, outer.Reply.Usage)
	own.Cached.Value = min(own.Cached.Value, own.Input.Value)
	row.Reply.Usage = own

	startsLater := time.Duration(row.Time.Sent - outer.Time.Sent)
	if leftEarly := outer.Time.End.Value < startsLater+row.Time.End.Value; leftEarly && !outer.Succeeded() &&
		row.Succeeded() {
		setOutcome(&row.Reply, traces.Cancelled, 0) // The client gave up while the engine went on.
	}
	if first := outer.Time.FirstToken.Value - startsLater; !row.Time.FirstToken.Valid && first > 0 {
		setStreamTimes(row, traces.Some(first))
	}
}
