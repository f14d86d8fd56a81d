package serving

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/percentile"
)

func init() { register("prefix_broken", findPrefixBroken) }

const prefixBrokenTitle = "Prompts change near their start, so the prefix cache cannot help"

func findPrefixBroken(j *judge) *Finding {
	if j.lostToAttribution != nil {
		return j.describeAttributionKept()
	}
	lost := recomputed{}
	var broken []*Request
	turns := 0
	for _, r := range j.Run.Requests {
		if r.continues {
			turns++
		}
		if r.Succeeded && r.broken != nil {
			lost[r] = r.broken.tokens
			broken = append(broken, r)
		}
	}
	// A break now and then is a change of agent, or the trimming of a history that had to be.
	isRare := 4*len(broken) < turns
	if len(broken) > 0 && broken[0].broken.message == unknownMessage {
		// Only a prompt's growth then shows that it was meant to go on from the one before.
		isRare = 5*len(broken) < 4*turns
	}
	if isRare {
		clear(lost)
		broken = nil
	}
	seen := j.readTexts(broken, lost)
	if !j.matters(lost) {
		return nil
	}

	f := j.priceRecomputing(lost)
	f.Title = prefixBrokenTitle
	f.Evidence = fmt.Sprintf(
		"%d requests have nearly, but not exactly, the same system text and tools as an earlier request.", len(lost))
	if len(broken) > 0 {
		f.Evidence = fmt.Sprintf("%d of %d later turns do not begin with the previous turn's prompt.", len(broken), turns)
	}
	where, kind := j.describeBreak(broken, seen)
	f.Evidence += fmt.Sprintf(" %s A fix would recover up to %s.", where, j.describeLoss(lost))
	f.Advice = cmp.Or(adviceOnVarying[kind], adviceOnVarying[otherText]) + " No engine setting can fix this."
	return f
}

var adviceOnVarying = map[varying]string{
	aClock:         "In the client, move the timestamp to the end of the last message, or give only the date.",
	anID:           "In the client, move the id to the end of the last message, or into a header.",
	reorderedTools: "In the client, always send the tools in the same order, such as sorted by name.",
	changedTools:   "In the client, send the same tools in every turn, and narrow them with tool_choice.",
	editedHistory:  "In the client, only append to the history. If you must trim it, trim rarely, and a lot at once.",
	otherText:      "In the client, keep stable text first, and put whatever changes at the end of the last message.",
}

// describeBreak says where most prompts break, and what varies there, by their texts or else by their hashes.
func (j *judge) describeBreak(broken []*Request, seen []variation) (string, varying) {
	if len(seen) == 0 {
		return describeBreakByHashes(broken)
	}
	alike := map[string][]variation{}
	for _, v := range seen {
		alike[v.place+string(v.kind)] = append(alike[v.place+string(v.kind)], v)
	}
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(alike)), func(a, b string) int {
		return cmp.Compare(len(alike[a]), len(alike[b]))
	})
	v := slices.MinFunc(alike[commonest], func(a, b variation) int { return cmp.Compare(a.offset, b.offset) })
	text := fmt.Sprintf("The prompts first differ at byte %d of %s, and what varies is %s", v.offset, v.place, v.kind)
	if j.ShowText {
		return fmt.Sprintf("%s: %q became %q.", text, v.before, v.after), v.kind
	}
	return text + " (--show-text quotes it).", v.kind
}

func describeBreakByHashes(broken []*Request) (string, varying) {
	var messages []int
	var offsets []int64
	for _, r := range broken {
		messages = append(messages, r.broken.message)
		offsets = append(offsets, r.broken.offset)
	}
	offset := percentile.Of(offsets, 50)
	block := broken[0].broken
	within := fmt.Sprintf("within %s %d to %d of the prompt", block.unit, offset, offset+block.blockSize)
	message := percentile.Of(messages, 50)
	if message == unknownMessage {
		return "The prompts first differ " + within +
			". The trace has only hashes, so it cannot show what varies.", otherText
	}
	if message > 0 {
		return fmt.Sprintf("The history is edited, typically at message %d, %s.", message, within), editedHistory
	}
	return "The prompts first differ in the tools or the system text, " + within +
		". The trace has only hashes; a trace with the text would show what varies there.", otherText
}
