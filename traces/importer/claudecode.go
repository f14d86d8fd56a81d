package importer

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "Claude Code",
		marks: func(o *object) bool {
			return o.has("sessionId") && o.has("type") &&
				(o.lists("uuid", "parentUuid") || o.child("message").has("usage"))
		},
		newReader: newClaudeCode,
		kind:      agentLog,
	})
}

const (
	// rememberedLines is how many lines back the line before a reply is found, at the least.
	rememberedLines = 4096
	// mostOpenReplies is how many replies may have their lines among one another's.
	mostOpenReplies = 64
)

// claudeCode reads Claude Code's session logs. A reply has a line for each of its blocks, written when that ends, so
// the log shows no first token. Most of a prompt is not in it, so its text is not read.
type claudeCode struct {
	*file
	clock *clock
	// lines and olderLines find the latest lines by their ids, and last is the very latest.
	lines, olderLines map[string]claudeLine
	last              claudeLine
	// open has the replies that may still get more lines, the oldest first.
	open []*claudeReply
}

// claudeLine is what a line passes on to those that follow it.
type claudeLine struct {
	// ready is the latest time of the line and those before it, in nanoseconds.
	ready int64
	agent string
}

type claudeReply struct {
	messageID string
	row       traces.Row
}

func newClaudeCode(f *file, _ *object) (recordReader, error) {
	f.batch.links.sawAgents = true
	subAgents := filepath.Join(strings.TrimSuffix(f.path, ".jsonl"), "subagents")
	if _, err := os.Stat(subAgents); err == nil && f.batch.isOneFile {
		f.note("the session's sub-agents have files of their own, which were not read; give the folder to include them")
	}
	return &claudeCode{file: f, clock: f.newClock(0), lines: map[string]claudeLine{}}, nil
}

func (c *claudeCode) read(o *object) error {
	kind := o.text("type")
	id := o.text("uuid")
	if kind == "api-request" { // Newer versions log each send.
		id = o.text("id")
	}
	isReply := kind == "assistant"
	if !isReply && (!o.has("timestamp") || id == "" && kind != "user") {
		return nil
	}
	at := o.sentAt(c.clock, "timestamp")
	if o.err() != nil {
		return o.err()
	}
	at.Sent += int64(o.duration(time.Millisecond, "retryInMs").Value) // After an error, the next send waits.
	before := c.lineBefore(o)
	line := claudeLine{ready: max(before.ready, at.Sent), agent: cmp.Or(o.text("agentId"), before.agent)}
	if line.agent == "" && o.isTrue("isSidechain") { // Older versions keep sub-agents in the session's file, unnamed.
		line.agent = id
	}
	c.remember(id, line)
	if !isReply {
		return nil
	}
	if send, found := c.find(o.text("requestRef")); found {
		before.ready = send.ready
	}
	return c.readReply(o, at, claudeLine{ready: cmp.Or(before.ready, at.Sent), agent: line.agent})
}

func (c *claudeCode) find(id string) (claudeLine, bool) {
	line, found := c.lines[id]
	if !found {
		line, found = c.olderLines[id]
	}
	return line, found && id != ""
}

// lineBefore returns the line that one follows. Where the log names none that it holds, that is the last one.
func (c *claudeCode) lineBefore(o *object) claudeLine {
	if parent, found := c.find(o.text("parentUuid")); found {
		return parent
	}
	if o.text("type") == "assistant" {
		return claudeLine{ready: c.last.ready}
	}
	return claudeLine{}
}

func (c *claudeCode) remember(id string, line claudeLine) {
	if len(c.lines) == rememberedLines {
		c.olderLines = c.lines
		c.lines = map[string]claudeLine{}
	}
	c.lines[id] = line
	c.last = line
}

// readReply reads one line of a reply, which was written at a time. The request left when the line before was ready.
func (c *claudeCode) readReply(o *object, at traces.Timing, before claudeLine) error {
	message := o.child("message")
	if message.text("model") == "<synthetic>" || o.isTrue("isApiErrorMessage") || !message.has("usage") {
		c.passOver("errors and replies that Claude Code made itself")
		return nil
	}
	message.need("id")
	usage := message.readUsage("usage")
	if o.err() != nil {
		return o.err()
	}
	messageID := message.text("id")
	i := slices.IndexFunc(c.open, func(r *claudeReply) bool { return r.messageID == messageID })
	if i < 0 {
		reply := &claudeReply{messageID: messageID}
		row := &reply.row
		// A session that was forked or resumed repeats the lines of the old one.
		row.ID = c.loggedID("claude", messageID, o.text("timestamp"))
		row.Time = traces.Timing{Clock: at.Clock, Sent: min(before.ready, at.Sent)}
		row.Order = traces.Order{SessionHint: o.name("requestSessionId", "sessionId"), AgentHint: before.agent}
		row.Request = traces.Request{Model: message.name("model"), Stream: true}
		row.Reply = traces.Reply{Outcome: traces.OK, ToolCalls: traces.Some[int64](0)}
		i = len(c.open)
		c.open = append(c.open, reply)
	}
	row := &c.open[i].row
	if end := time.Duration(at.Sent - row.Time.Sent); end > row.Time.End.Value {
		row.Time.End = traces.Some(end)
	}
	// The earlier lines have the count at the start of the stream.
	if usage.Output.Value >= row.Reply.Usage.Output.Value {
		row.Reply.Usage = usage
	}
	row.Reply.FinishReason = cmp.Or(message.text("stop_reason"), row.Reply.FinishReason)
	for _, block := range message.list("content") {
		if block.Object().Get("type").String() == "tool_use" {
			row.Reply.ToolCalls.Value++
		}
	}
	return c.closeReplies(mostOpenReplies)
}

// closeReplies adds the oldest replies, until no more than so many are open.
func (c *claudeCode) closeReplies(most int) error {
	for len(c.open) > most {
		oldest := c.open[0]
		c.open = slices.Delete(c.open, 0, 1)
		if err := c.addWithoutText(&oldest.row); err != nil {
			return err
		}
	}
	return nil
}

func (c *claudeCode) finish() error { return c.closeReplies(0) }
