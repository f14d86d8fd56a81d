package serving

import (
	"fmt"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// attributionAdvice is the cure for an engine that keeps Claude Code's attribution block in the prompt.
const attributionAdvice = "Run Claude Code with CLAUDE_CODE_ATTRIBUTION_HEADER=0, or have a gateway take the block out."

// findAttributionKept returns the tokens that were lost because the engine kept Claude Code's attribution block in
// the prompt. The hashes leave that block out, as most engines do, so only the text and the engine's counts show it.
func (j *judge) findAttributionKept() recomputed {
	if j.isCacheSetOff() || j.cutsSpoilCache() || !j.Run.keptText {
		return nil
	}
	var tested []*Request
	misses := 0
	for _, r := range j.Run.Requests {
		if r.usesMessagesAPI && r.testsCache() {
			tested = append(tested, r)
			if r.missed() >= minReuse/2 {
				misses++
			}
		}
	}
	if misses < minRepeats {
		return nil
	}

	blocks := j.Run.readAttributions()
	holds := j.surelyHeld()
	lost := recomputed{}
	var hits, unexplained int
	for _, r := range tested {
		own, wasRead := blocks[r.ID]
		switch {
		case !wasRead || own == blocks[r.reuse.lastUser]:
		case r.missed() < minReuse/2:
			hits++
		default:
			lost[r] = r.missed()
			if r.reuse.needed <= holds {
				unexplained++ // Eviction cannot be the cause.
			}
		}
	}
	// An engine that takes the block out hits although it changed.
	if unexplained < minRepeats || 10*hits > len(lost) || !j.matters(lost) {
		return nil
	}
	return lost
}

// describeAttributionKept returns the finding for the tokens that the attribution block cost.
func (j *judge) describeAttributionKept() *Finding {
	f := j.priceRecomputing(j.lostToAttribution)
	f.Title = prefixBrokenTitle
	f.Evidence = fmt.Sprintf("%d requests missed the cache when Claude Code's attribution block, "+
		"at the start of the system text, had changed. A fix would recover up to %s.",
		len(j.lostToAttribution), j.describeLoss(j.lostToAttribution))
	f.Advice = attributionAdvice
	if !j.isCacheOn() && !j.anyCached() {
		f.Advice += " No token was ever cached, so also check that the engine's prefix cache is on."
	}
	return f
}

// readAttributions returns the attribution block of each of the first rows that have their text, by the row's id.
// It is empty for a row without one.
func (run *Run) readAttributions() map[string]attribution {
	blocks := map[string]attribution{}
	if run.Trace == nil {
		return blocks
	}
	rows := 0
	for row, err := range run.Trace.RowsWithText() {
		if err != nil {
			run.Trace.Note("the text of the prompts could not be read: " + err.Error())
			break
		}
		if row.Request.Dialect == traces.AnthropicMessages && row.Request.Body != nil {
			var block attribution
			parse(&row).WalkPrompt(&block)
			blocks[row.ID] = block
		}
		rows++
		if rows == maxTextRows {
			break
		}
	}
	return blocks
}

// attribution collects the text of a prompt's attribution block.
type attribution string

// Message implements [wire.PromptVisitor].
func (*attribution) Message(string) {}

// Part implements [wire.PromptVisitor].
func (*attribution) Part(wire.PartKind, rawjson.Value) {}

// Attribution implements [wire.AttributionVisitor].
func (a *attribution) Attribution(line []byte) { *a += attribution(line) }
