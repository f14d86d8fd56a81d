package importer

import (
	"strings"
	"time"

	"github.com/reprise/reprise/traces"
)

const mooncakeBlockSize = 512

func init() {
	register(&format{
		name: "Mooncake",
		marks: func(o *object) bool {
			isPlaced := o.has("timestamp", "hash_ids", "delay")
			return o.has("input_length") && o.has("output_length") && isPlaced && !o.lists("parent_chat_id")
		},
		newReader: newMooncake,
	})
}

// mooncake reads Mooncake's traces, and the forms that load tools have given them. GuideLLM's has the same keys with
// times in seconds, and AIPerf's has sessions whose later turns give a delay.
type mooncake struct {
	*file
	// isAIPerfs is set if any row has a delay. Each turn of a session then gives only what it adds.
	isAIPerfs bool
	// histories has the tokens of each session so far.
	histories map[string]int64
	// grown has the sessions whose prompts include their histories.
	grown map[string]bool
}

func newMooncake(f *file, marked *object) (recordReader, error) {
	m := &mooncake{file: f, histories: map[string]int64{}, grown: map[string]bool{}}
	f.complete = m.shareHistory
	m.isAIPerfs = marked.has("delay")
	if !marked.has("hash_ids") {
		f.scan(func(record *object) { m.isAIPerfs = m.isAIPerfs || record.has("delay") })
	}
	return f.newGeneric(marked, preset{
		roles:  map[string]role{"turn": noRole, "type": noRole},
		units:  map[role]time.Duration{delayRole: time.Millisecond},
		adjust: m.adjust,
		// Only the key that is Mooncake's own has its unit.
		timestampUnit: time.Millisecond,
	})
}

func (m *mooncake) adjust(d *draft) error {
	if err := m.checkUnit(d); err != nil {
		return err
	}
	session := d.Order.SessionHint
	if session == "" || d.reader.hasText {
		return nil
	}
	if d.Request.Prefix.BlockSize > 0 {
		if d.Order.Think.Valid {
			m.note("rows with a delay and hash ids are read as whole prompts, " +
				"whereas AIPerf would add each row to its session's history")
		}
		return nil
	}
	usage := &d.Reply.Usage
	if (m.isAIPerfs || d.Order.Think.Valid) && m.histories[session] > 0 {
		usage.Input.Value = min(usage.Input.Value+m.histories[session], maxCount)
		m.grown[session] = true
		m.note("the file has delays, so each turn is added to its session's history, as AIPerf does")
	}
	m.histories[session] = usage.Input.Value + usage.Output.Value
	return nil
}

// checkUnit makes sure that times which were taken for milliseconds look like Mooncake's, which are whole.
func (m *mooncake) checkUnit(d *draft) error {
	g := d.reader
	if d.Time.Clock != traces.RelativeClock || m.TimeUnit != 0 || g.fields[g.at[timeRole]].unit != 0 {
		return nil
	}
	written := g.cell(timeRole).text()
	if d.Time.Sent%int64(time.Millisecond) != 0 && strings.ContainsAny(written, ".,eE") {
		return fatalf("the time %s has a fraction, so it may be in seconds (as in GuideLLM's traces) or in milliseconds "+
			"(as in Mooncake's); say which with --time-unit s or --time-unit ms", quoted(written))
	}
	if !g.has(hashesRole) && d.Time.Sent != 0 {
		m.note("the times were read as milliseconds, as in Mooncake's traces; if they are seconds, " +
			"as in GuideLLM's traces, give --time-unit s")
	}
	return nil
}

// shareHistory gives the turns of a growing session hashes by which each starts with the one before.
func (m *mooncake) shareHistory(row *traces.Row) {
	input := row.Reply.Usage.Input.Value
	if !m.grown[row.Order.SessionHint] || row.Request.Prefix.BlockSize > 0 || input > maxMadeUpTokens {
		return
	}
	hashes := make([]uint64, input/madeUpBlockSize)
	fillBlocks(hashes, hashOf(row.Order.SessionHint), 0)
	row.Request.Prefix, _ = tokenPrefix(hashes, input, madeUpBlockSize, m.local("")) // They fit.
}
