package importer

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name:      "Weka",
		marks:     func(o *object) bool { return o.get("requests").IsArray() && o.has("block_size") },
		newReader: func(f *file, _ *object) (recordReader, error) { return weka{f}, nil },
	})
}

// weka reads Claude Code sessions as Weka's kv-cache-tester keeps them: a record
// is one session, with its sub-agents nested in it.
type weka struct{ *file }

// wekaThread is the main conversation or a sub-agent, with the rows in order.
type wekaThread struct {
	// agent is empty for the main conversation, and depth counts the threads above a sub-agent.
	agent string
	depth int
	start time.Duration
	rows  []*traces.Row
}

// wekaSession is a session that is being read.
type wekaSession struct {
	*file
	name, scope string
	blockSize   int64
	// threads begins with the main conversation.
	threads []*wekaThread
	// entries counts the calls and sub-agents so far, and hashes the hash ids of the calls.
	entries, hashes int
}

func (w weka) read(session *object) error {
	blockSize := session.count("block_size").Value
	session.need("requests")
	if session.err() != nil {
		return session.err()
	}
	name := cmp.Or(session.text("id"), w.nextID())
	scope := w.nextID()
	if session.text("hash_id_scope") == "global" {
		scope = "weka"
	}
	w.note("Weka sessions have no common clock, so each starts at zero")

	reader := &wekaSession{file: w.file, name: name, scope: scope, blockSize: blockSize}
	if err := reader.readThread(session, &wekaThread{}); err != nil {
		return err
	}
	threads := reader.threads
	subAgents := slices.DeleteFunc(slices.Clone(threads[1:]), func(t *wekaThread) bool { return len(t.rows) == 0 })
	placeSubAgents(subAgents)
	return w.addSession(threads[0], subAgents)
}

// readThread reads the requests of the session or of a sub-agent, and the sub-agents among them.
func (s *wekaSession) readThread(list *object, thread *wekaThread) error {
	s.threads = append(s.threads, thread)
	for value := range list.get("requests").Elements() {
		entry := list.item(value)
		if err := s.readEntry(entry, thread); err != nil {
			return err
		}
		if s.entries > maxWekaEntries || s.hashes > maxWekaHashes {
			return errWekaTooLarge
		}
		if entry.err() == nil {
			continue
		}
		if err := s.check(entry.line(value), entry.err()); err != nil {
			return err
		}
	}
	slices.SortStableFunc(thread.rows, func(a, b *traces.Row) int { return cmp.Compare(a.Time.Sent, b.Time.Sent) })
	return nil
}

// readEntry reads a call or a sub-agent. A fault in the entry itself is left in it.
func (s *wekaSession) readEntry(entry *object, thread *wekaThread) error {
	s.entries++
	entry.need("t")
	if entry.text("type") == "subagent" {
		if thread.depth == maxWekaDepth {
			return errWekaTooLarge
		}
		return s.readThread(entry, &wekaThread{
			agent: cmp.Or(entry.text("agent_id"), "agent"),
			depth: thread.depth + 1,
			start: thread.start + entry.duration(time.Second, "t").Value,
		})
	}
	row := wekaCall(entry, s.blockSize, s.scope)
	if entry.err() == nil {
		row.Order.Session = s.name
		row.Order.Agent = thread.agent
		thread.rows = append(thread.rows, row)
		s.hashes += len(row.Request.Prefix.Hashes)
	}
	return nil
}

func wekaCall(call *object, blockSize int64, scope string) *traces.Row {
	call.need("in")
	row := &traces.Row{
		Time: traces.Timing{
			Clock: traces.RelativeClock, Sent: int64(call.duration(time.Second, "t").Value),
			FirstToken: call.duration(time.Second, "ttft"), End: call.duration(time.Second, "api_time"),
		},
		Request: traces.Request{Model: call.text("model"), Stream: call.text("type") == "s"},
		Reply: traces.Reply{
			FinishReason: call.text("stop"),
			Usage:        traces.Usage{Input: call.count("in"), Output: call.count("out")},
		},
	}
	if call.has("hash_ids") {
		var err error
		row.Request.Prefix, err = tokenPrefix(call.hashes("hash_ids"), row.Reply.Usage.Input.Value, blockSize, scope)
		if err != nil {
			call.fail(err)
		}
	}
	return row
}

// placeSubAgents moves nested times onto the session's clock. In one variant of
// the format they are on it already, which shows in that no sub-agent's first
// call comes before its own start.
func placeSubAgents(subAgents []*wekaThread) {
	const rounding = time.Second
	relative := slices.ContainsFunc(subAgents, func(t *wekaThread) bool {
		return time.Duration(t.rows[0].Time.Sent) < t.start-rounding
	})
	if !relative && slices.ContainsFunc(subAgents, func(t *wekaThread) bool { return t.start > rounding }) {
		return
	}
	for _, thread := range subAgents {
		for _, row := range thread.rows {
			row.Time.Sent += int64(thread.start)
		}
	}
}

// addSession makes each call depend on the one before, a sub-agent on the call
// that started it, and the first main call after a sub-agent's end on that.
func (w weka) addSession(main *wekaThread, subAgents []*wekaThread) error {
	threads := append([]*wekaThread{main}, subAgents...)
	serial := w.rows
	for _, thread := range threads {
		for i, row := range thread.rows {
			serial++
			if i > 0 {
				row.Order.DependsOn = []string{thread.rows[i-1].ID}
			}
			row.ID = w.idOf(serial)
		}
	}
	firstFrom := func(sent int64) int {
		i, _ := slices.BinarySearchFunc(main.rows, sent, func(row *traces.Row, sent int64) int {
			return cmp.Compare(row.Time.Sent, sent)
		})
		return i
	}
	for _, thread := range subAgents {
		first := thread.rows[0]
		last := thread.rows[len(thread.rows)-1]
		if i := firstFrom(first.Time.Sent); i > 0 {
			first.Order.DependsOn = []string{main.rows[i-1].ID}
		}
		if i := firstFrom(last.Time.Sent + max(1, int64(last.Time.End.Value))); i < len(main.rows) {
			main.rows[i].Order.DependsOn = append(main.rows[i].Order.DependsOn, last.ID)
		}
	}
	for _, thread := range threads {
		for _, row := range thread.rows {
			if err := w.add(row); err != nil {
				return err
			}
		}
	}
	return nil
}
