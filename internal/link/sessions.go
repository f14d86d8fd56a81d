package link

import (
	"cmp"
	"hash/fnv"
	"slices"
	"time"

	"github.com/reprise/reprise/traces"
)

// maxCandidates bounds the search among requests that look the same.
const maxCandidates = 256

// clockSlack is how far a reply's recorded end may trail the request that answers it.
const clockSlack = 5 * time.Millisecond

// Links is where a request belongs.
type Links struct {
	// Session is empty if the row holds no evidence either way.
	Session string
	// Agent is empty for the main conversation.
	Agent string
	// DependsOn has the ids of the requests whose replies this one waited for.
	DependsOn []string
	// Think is the time from the last of those replies to this request.
	Think traces.Optional[time.Duration]
	// Overlaps is set if the request is known to have left before one of them ended.
	Overlaps bool
}

// Linker infers links from rows, which it must be given in arrival order. The
// zero value is ready to use.
type Linker struct {
	// Memory, unless zero, is about how many rows are remembered. A request whose
	// previous turn lies further back starts a new session.
	Memory int
	// rows counts the rows so far.
	rows  int
	turns slab[turn]

	// byReply and byPrompt find a request by the hash that a later one repeats.
	byReply, byPrompt turnsByHash
	byResponseID      map[idHash]*turn
	threads           map[threadName]*thread
	// sessionOfAgent has the session of each agent, for clients that name only the parent.
	sessionOfAgent map[string]string
	// declared has the ends of rows that came with links of their own.
	declared map[idHash]declaredEnd
}

// idHash stands for an id in a fraction of its memory. Two are as unlikely to be equal as the hashes of two messages.
type idHash uint64

func hashID(id string) idHash {
	hash := fnv.New64a()
	hash.Write([]byte(id))
	return idHash(hash.Sum64())
}

// declaredEnd is what is remembered of a row that came with links of its own.
type declaredEnd struct {
	// serial and answered are those of its turn.
	serial   int
	answered int64
}

// turn is what is remembered of a request.
type turn struct {
	id string
	// serial is the number of its row, from 1.
	serial int
	// thread is shared with the turns before it.
	thread *threadName
	// system is the hash of its tools and system text.
	system uint64
	// answered is when the client had the whole reply, if that is known.
	answered traces.Optional[int64]
	// hinted is whether the client named its session or agent.
	hinted bool
	// continued is set once a later request has carried on from it.
	continued bool
	// usedTools is whether its reply called a tool.
	usedTools bool
}

type threadName struct{ session, agent string }

// thread is one conversation that a client named.
type thread struct {
	name threadName
	// recent has its latest turns, the newest last.
	recent []*turn
	// children are the sub-agents whose answers it has not taken up yet.
	children []*thread
}

// Add returns the links of the next row.
func (l *Linker) Add(row *traces.Row) Links {
	if l.threads == nil {
		l.byResponseID = map[idHash]*turn{}
		l.declared = map[idHash]declaredEnd{}
		l.threads = map[threadName]*thread{}
		l.sessionOfAgent = map[string]string{}
	}
	l.rows++
	if l.Memory > 0 && l.rows%(l.Memory/4+1) == 0 {
		l.forget(l.rows - l.Memory)
	}
	order := &row.Order
	hinted := order.SessionHint != "" || order.AgentHint != ""
	if order.Session == "" && !hinted && !order.SystemHash.Valid && order.PreviousResponseID == "" {
		return Links{}
	}
	own := turn{
		id:        row.ID,
		serial:    l.rows,
		hinted:    hinted,
		system:    order.SystemHash.Value,
		answered:  answeredAt(row),
		usedTools: row.Reply.ToolCalls.Value > 0,
	}
	if order.Session != "" {
		return l.addDeclared(row, &own)
	}
	t := l.allocate(own)
	if hinted {
		t.thread = new(l.nameThread(order))
	}

	var waitedFor []*turn
	previous := l.previousTurn(row, t)
	if previous != nil {
		previous.continued = true
		waitedFor = append(waitedFor, previous)
	}
	switch {
	case hinted:
		waitedFor = l.joinThread(row, t, waitedFor)
	case previous != nil:
		t.thread = previous.thread
	default:
		t.thread = &threadName{session: row.ID}
	}
	l.remember(order, t)

	links := Links{
		Session:  t.thread.session,
		Agent:    t.thread.agent,
		Think:    thinkTime(row, waitedFor),
		Overlaps: overlaps(row, waitedFor),
	}
	for _, dependency := range waitedFor {
		links.DependsOn = append(links.DependsOn, dependency.id)
	}
	return links
}

// allocate returns a lasting copy of a turn. One that may be forgotten stays apart, or it would keep its whole block.
func (l *Linker) allocate(t turn) *turn {
	if l.Memory > 0 {
		return new(t)
	}
	return l.turns.add(t)
}

// addDeclared returns the links of a row that has its own. Only the pause may need working out.
func (l *Linker) addDeclared(row *traces.Row, t *turn) Links {
	var waitedFor []*turn
	for _, id := range row.Order.DependsOn {
		if end, found := l.declared[hashID(id)]; found {
			waitedFor = append(waitedFor, &turn{answered: traces.Some(end.answered)})
		}
	}
	if t.answered.Valid {
		l.declared[hashID(row.ID)] = declaredEnd{serial: t.serial, answered: t.answered.Value}
	}
	return Links{
		Session:   row.Order.Session,
		Agent:     row.Order.Agent,
		DependsOn: row.Order.DependsOn,
		Think:     cmp.Or(row.Order.Think, thinkTime(row, waitedFor)),
		Overlaps:  overlaps(row, waitedFor),
	}
}

// answeredAt returns when the client had the whole reply. It prefers the last token to the end, since a
// client can send its next request before the proxy has seen the stream close.
func answeredAt(row *traces.Row) traces.Optional[int64] {
	end := row.Time.End
	if stream := row.Time.Stream(); stream.Chunks > 0 && !row.Reply.TokensHidden {
		end = traces.Some(stream.Last)
	}
	return traces.Optional[int64]{
		Value: row.Time.Sent + int64(end.Value),
		Valid: end.Valid && row.Time.Clock != traces.NoClock,
	}
}

// answeredBy reports whether the reply may have been whole at the given time. It is true if that is not known.
func (t *turn) answeredBy(sent int64) bool { return !t.answered.Valid || t.answered.Value <= sent }

func overlaps(row *traces.Row, waitedFor []*turn) bool {
	return slices.ContainsFunc(waitedFor, func(t *turn) bool {
		return !t.answeredBy(row.Time.Sent + int64(clockSlack))
	})
}

// thinkTime returns the pause from the last of the replies to the row. It is unknown unless all of
// them are known to have ended first.
func thinkTime(row *traces.Row, waitedFor []*turn) (think traces.Optional[time.Duration]) {
	for _, t := range waitedFor {
		if !t.answered.Valid || !t.answeredBy(row.Time.Sent+int64(clockSlack)) {
			return traces.Optional[time.Duration]{}
		}
		if gap := time.Duration(max(0, row.Time.Sent-t.answered.Value)); !think.Valid || gap < think.Value {
			think = traces.Some(gap)
		}
	}
	return think
}

func (l *Linker) nameThread(order *traces.Order) threadName {
	session := cmp.Or(order.SessionHint, l.sessionOfAgent[order.ParentHint], order.ParentHint, order.AgentHint)
	if order.SessionHint == "" {
		l.sessionOfAgent[order.AgentHint] = session
	}
	return threadName{session: session, agent: order.AgentHint}
}

// previousTurn finds the request whose reply this one carries on from.
func (l *Linker) previousTurn(row *traces.Row, t *turn) *turn {
	if id := row.Order.PreviousResponseID; id != "" {
		return l.byResponseID[hashID(id)]
	}
	// A client that names its conversations is believed over a likeness.
	sameThread := func(c *turn) bool { return c.hinted == t.hinted && (!t.hinted || *c.thread == *t.thread) }
	hashes := row.Order.MessageHashes
	for i, hash := range slices.Backward(hashes) {
		if found := choose(l.byReply.find(hash), row.Time.Sent, sameThread); found != nil {
			return found
		}
		// The client edited the reply, or the request failed. Anybody may open
		// with the same words, so this weaker sign must have more behind it.
		found := choose(l.byPrompt.find(hash), row.Time.Sent, func(c *turn) bool {
			return sameThread(c) && i < len(hashes)-1 && c.system == t.system &&
				(t.hinted || !c.continued) && c.answeredBy(row.Time.Sent)
		})
		if found != nil {
			return found
		}
	}
	return nil
}

// choose picks among requests that look the same: the latest that has been
// answered and that nothing continues yet, and failing that the latest at all.
func choose(candidates []*turn, sent int64, allowed func(*turn) bool) (fallback *turn) {
	for _, c := range slices.Backward(candidates) {
		if !allowed(c) {
			continue
		}
		if !c.continued && c.answeredBy(sent) {
			return c
		}
		if fallback == nil || !fallback.answeredBy(sent) && c.answeredBy(sent) {
			fallback = c
		}
	}
	return fallback
}

// joinThread adds the dependencies that only the client's names reveal.
func (l *Linker) joinThread(row *traces.Row, t *turn, waitedFor []*turn) []*turn {
	sent := row.Time.Sent
	own, known := l.threads[*t.thread]
	if !known {
		own = &thread{name: *t.thread}
		l.threads[own.name] = own
	}
	t.thread = &own.name
	if parent := l.parentOf(own.name, row.Order.ParentHint); !known && parent != nil {
		parent.children = append(parent.children, own)
		// A sub-agent is started by a tool call, not by a side request.
		spawner := parent.latest(sent, func(c *turn) bool { return c.usedTools })
		if spawner == nil {
			spawner = parent.latest(sent, func(*turn) bool { return true })
		}
		if spawner != nil && !slices.Contains(waitedFor, spawner) {
			waitedFor = append(waitedFor, spawner)
		}
	}
	if len(waitedFor) == 0 {
		// The history was compacted. A side request has a system prompt of its own.
		if previous := own.latest(sent, func(c *turn) bool { return c.system == t.system }); previous != nil {
			waitedFor = append(waitedFor, previous)
		}
	}
	if len(waitedFor) > 0 {
		// A sub-agent is done when it answers without calling a tool.
		own.children = slices.DeleteFunc(own.children, func(child *thread) bool {
			last := child.recent[len(child.recent)-1]
			done := !last.usedTools && last.answeredBy(sent)
			if done {
				waitedFor = append(waitedFor, last)
			}
			return done
		})
	}
	own.recent = appendBounded(own.recent, t)
	return waitedFor
}

// parentOf returns the thread that started a sub-agent: the one that the client names, or else the
// session's main one. It is nil for a main thread, or if neither has been seen.
func (l *Linker) parentOf(name threadName, parentHint string) *thread {
	if name.agent == "" {
		return nil
	}
	if parent := l.threads[threadName{name.session, parentHint}]; parent != nil && parentHint != name.agent {
		return parent
	}
	return l.threads[threadName{session: name.session}]
}

// latest returns the last matching request that was answered by the given time.
func (th *thread) latest(sent int64, matches func(*turn) bool) *turn {
	if th == nil {
		return nil
	}
	for _, t := range slices.Backward(th.recent) {
		if t.answeredBy(sent) && matches(t) {
			return t
		}
	}
	return nil
}

// remember files a turn under the ids and hashes by which a later request could continue it.
func (l *Linker) remember(order *traces.Order, t *turn) {
	if order.ResponseID != "" {
		l.byResponseID[hashID(order.ResponseID)] = t
	}
	hashes := order.MessageHashes
	if len(hashes) == 0 || order.PreviousResponseID != "" { // the hashes would cover only the new messages
		return
	}
	l.byPrompt.add(hashes[len(hashes)-1], t)
	if reply := order.ReplyHash; reply.Valid {
		l.byReply.add(reply.Value, t)
	}
}

// appendBounded appends a turn, and keeps only the last maxCandidates.
func appendBounded(turns []*turn, t *turn) []*turn {
	return append(turns[max(0, len(turns)-maxCandidates+1):], t)
}
