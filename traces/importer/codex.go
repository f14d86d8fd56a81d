package importer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "Codex",
		marks: func(o *object) bool {
			kinds := []string{"session_meta", "turn_context", "response_item", "event_msg"}
			return slices.Contains(kinds, o.text("type")) && o.get("payload").IsObject()
		},
		newReader: func(f *file, _ *object) (recordReader, error) {
			f.batch.links.sawAgents = true
			return &codex{file: f, clock: f.newClock(0)}, nil
		},
		kind: agentLog,
	})
}

// copyGap is longer than Codex takes to copy a line, and shorter than a model takes to answer.
const copyGap = 50 * time.Millisecond

// codex reads Codex's rollouts. Each is one conversation, with a line for each item when it is done, so it shows no
// first token. The tools are not in it, so its text is not read.
type codex struct {
	*file
	clock *clock
	// thread is the conversation's id, and order its place in a session.
	thread string
	order  traces.Order
	model  string
	// copying is set while a fork repeats its parent's lines, which it does at once and with new times.
	copying bool
	// hasRecords is set once the log has had a record of usage, which the counts that follow only repeat.
	hasRecords bool
	// total is the conversation's tokens so far, and requests counts its requests.
	total    string
	requests int

	// These are times in nanoseconds: of the last line, and of the last input that a request could have waited for.
	last, ready int64
	// awaitsInput is set from the end of a reply to the next input.
	awaitsInput bool
	// reply is what has come of the current request.
	reply codexReply
}

type codexReply struct {
	// sent is when its request left, and lastItem when its latest item was done. Both are 0 before the first item.
	sent, lastItem int64
	toolCalls      int64
}

func (c *codex) read(o *object) error {
	at := o.sentAt(c.clock, "timestamp")
	if o.err() != nil {
		return o.err()
	}
	c.copying = c.copying && at.Sent-c.last < int64(copyGap)
	c.last = at.Sent
	payload := o.child("payload")
	switch o.text("type") {
	case "session_meta":
		c.readMeta(payload)
		c.ready = at.Sent
	case "turn_context":
		c.model = cmp.Or(payload.name("model"), c.model)
		c.startOver(at.Sent)
	case "response_item":
		c.readItem(payload, at.Sent)
	case "token_usage_record":
		c.hasRecords = true
		c.model = cmp.Or(payload.name("model"), c.model)
		return c.addRequest(payload, "usage", at)
	case "event_msg":
		return c.readEvent(payload, at)
	}
	return nil
}

// readMeta reads who the conversation is. A fork repeats its parent's line after its own.
func (c *codex) readMeta(meta *object) {
	if c.thread != "" {
		c.copying = c.requests == 0 && meta.name("id") != c.thread
		return
	}
	c.thread = meta.name("id")
	c.copying = meta.has("forked_from_id")
	spawn := meta.child("source").child("subagent").child("thread_spawn")
	c.order = traces.Order{SessionHint: c.thread}
	if parent := cmp.Or(meta.name("parent_thread_id"), spawn.name("parent_thread_id")); parent != "" {
		c.order = traces.Order{AgentHint: c.thread, ParentHint: parent}
	}
}

// startOver takes an input that comes only before a request. What has come of a reply is then of one that is over.
func (c *codex) startOver(at int64) {
	c.reply = codexReply{}
	c.ready = at
	c.awaitsInput = false
}

func (c *codex) readItem(item *object, at int64) {
	kind := item.text("type")
	if kind == "message" && item.text("role") != "assistant" {
		c.startOver(at)
		return
	}
	if strings.HasSuffix(kind, "_output") {
		c.ready = at
		c.awaitsInput = false
		return
	}
	if kind != "message" && kind != "reasoning" && !strings.HasSuffix(kind, "_call") {
		return
	}
	if c.awaitsInput { // Older versions write a reply's items after its counts, when its tools have run.
		return
	}
	c.reply.sent = cmp.Or(c.reply.sent, c.ready, at)
	c.reply.lastItem = at
	if strings.HasSuffix(kind, "_call") && kind != "web_search_call" {
		c.reply.toolCalls++
	}
}

func (c *codex) readEvent(event *object, at traces.Timing) error {
	switch event.text("type") {
	case "task_started", "user_message", "turn_aborted":
		c.startOver(at.Sent)
	case "token_count":
		// The event is repeated without a new request, and then has the same total.
		info := event.child("info")
		sum := info.child("total_token_usage")
		total := sum.text("input_tokens") + " " + sum.text("output_tokens") + " " + sum.text("total_tokens")
		if !info.has("last_token_usage") || total == c.total || c.hasRecords {
			return nil
		}
		c.total = total
		if c.reply.toolCalls > 0 { // Some versions write it only when the tools have run.
			at.Sent = c.reply.lastItem
		}
		return c.addRequest(info, "last_token_usage", at)
	}
	return nil
}

// addRequest adds the request whose reply ended at a time, and whose counts are under a key.
func (c *codex) addRequest(o *object, usageKey string, end traces.Timing) error {
	reply := c.reply
	c.reply = codexReply{}
	usage := o.readUsage(usageKey)
	if o.err() != nil || c.copying || usage.Input.Value == 0 {
		return o.err()
	}
	c.requests++
	sent := min(cmp.Or(reply.sent, c.ready, end.Sent), end.Sent)
	c.awaitsInput = c.ready <= sent
	c.ready = max(c.ready, end.Sent)
	id := c.loggedID("codex", cmp.Or(c.thread, c.path), strconv.FormatInt(end.Sent, 10), strconv.Itoa(c.requests))
	row := &traces.Row{
		ID:      id,
		Order:   c.order,
		Time:    traces.Timing{Clock: end.Clock, Sent: sent},
		Request: traces.Request{Model: c.model, Stream: true},
		Reply:   traces.Reply{Outcome: traces.OK, ToolCalls: traces.Some(reply.toolCalls), Usage: usage},
	}
	if c.thread == "" {
		row.Order.Session = c.local("")
	}
	if end.Sent > sent {
		row.Time.End = traces.Some(time.Duration(end.Sent - sent))
	}
	return c.addWithoutText(row)
}
