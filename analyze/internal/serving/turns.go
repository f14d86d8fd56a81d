package serving

import (
	"slices"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// breakage is how a prompt fell out of step with an earlier one that it should have continued.
type breakage struct {
	// tokens is what that cost.
	tokens int64
	// earlier is the id of that earlier request.
	earlier string
	// message numbers, from 1, the first message after the system text that differs. It is 0 if the break is before.
	message int
	// offset is the start of the first block of the prompt that differs. It and blockSize count unit.
	offset, blockSize int64
	unit              traces.Unit
}

// unknownMessage is the message of a breakage in a trace that has no hashes of its messages.
const unknownMessage = -1

// turn is what is remembered of the latest request of a conversation.
type turn struct {
	id, model, agent string
	round            int64
	system           traces.Optional[uint64]
	messages         []uint64
	// blocks has half of each hash of its prompt, which is plenty to show where two prompts part.
	blocks         []uint32
	length, output int64
}

// turnTracker holds each prompt against the turn before it. The zero value is ready to use.
type turnTracker struct {
	linker link.Linker
	// open has the turns that nothing continues yet, by their ids.
	open map[string]*turn
	// ids has those of all the turns that have been open. The next two have places in it.
	ids []string
	// byPrompt has each open turn by the hash of its last message.
	byPrompt map[uint64]int32
	// byMessage has the latest turn that had each message.
	byMessage map[uint64]int32
	// systems has the hashes of the system texts so far.
	systems map[uint64]bool
}

// lineage is what a row has in common with those before it.
type lineage struct {
	// IsLaterTurn is set if it depends on an earlier request.
	IsLaterTurn bool
	// continues is set if it follows an earlier turn.
	continues bool
	// newSystem is set if no earlier request had its tools and system text.
	newSystem bool
	// lastReply is the tokens of the reply to the turn that it follows.
	lastReply int64
	// broken is nil unless its prompt fell out of step.
	broken *breakage
}

// lostToBreak returns the tokens that were lost because the prompt fell out of step.
func (l *lineage) lostToBreak() int64 {
	if l.broken == nil {
		return 0
	}
	return l.broken.tokens
}

// add takes the next row, and the tokens of it that the cache is taken to have held.
func (t *turnTracker) add(row *traces.Row, held int64) (l lineage) {
	links := t.linker.Add(row)
	l.IsLaterTurn = len(links.DependsOn) > 0
	order := &row.Order
	prefix := &row.Request.Prefix
	isWhole := !wire.Embeds(row.Request.Dialect) && order.PreviousResponseID == ""
	if len(prefix.Hashes) == 0 || prefix.Length <= 0 || !isWhole {
		return l
	}
	if t.open == nil {
		t.open = map[string]*turn{}
		t.byPrompt = map[uint64]int32{}
		t.byMessage = map[uint64]int32{}
		t.systems = map[uint64]bool{}
	}
	own := &turn{
		id:       row.ID,
		model:    row.Request.Model,
		round:    row.Trial.Round.Value,
		system:   order.SystemHash,
		agent:    links.Agent,
		messages: order.MessageHashes,
		blocks:   halve(prefix.Hashes),
		length:   prefix.Length,
		output:   row.Reply.Usage.Output.Value,
	}
	l.newSystem = own.system.Valid && !t.systems[own.system.Value]
	t.systems[own.system.Value] = true
	if before := t.takePrevious(own, links.DependsOn); before != nil {
		l.continues = true
		l.lastReply = before.output
		l.broken = findBreak(before, own, row, held)
	}
	if links.Session == "" {
		return l
	}
	t.open[own.id] = own
	place := int32(len(t.ids))
	t.ids = append(t.ids, own.id)
	for _, hash := range own.messages {
		t.byMessage[hash] = place
	}
	if len(own.messages) > 0 {
		t.byPrompt[own.messages[len(own.messages)-1]] = place
	}
	return l
}

// halve returns 32 bits for each hash. Both halves count, since an imported hash may be a mere number.
func halve(hashes []uint64) []uint32 {
	halves := make([]uint32, len(hashes))
	for i, hash := range hashes {
		const mixer = 0x9e3779b97f4a7c15
		halves[i] = uint32(hash * mixer >> 32)
	}
	return halves
}

// takePrevious returns the turn that another continues, and forgets it. It returns nil if there is none.
func (t *turnTracker) takePrevious(own *turn, dependsOn []string) *turn {
	var candidates []string
	// A turn whose reply was edited and whose system text changed is linked by nothing but its messages.
	for _, hash := range slices.Backward(own.messages[:max(0, len(own.messages)-1)]) {
		if place, found := t.byPrompt[hash]; found {
			candidates = append(candidates, t.ids[place])
			break
		}
	}
	// The first of the dependencies is the conversation's own, and the others are sub-agents.
	candidates = slices.Concat(dependsOn[:min(1, len(dependsOn))], candidates, t.editedTurn(own))
	for _, id := range candidates {
		before := t.open[id]
		if before == nil || !goesOnFrom(before, own) {
			continue
		}
		delete(t.open, id)
		if len(before.messages) > 0 {
			delete(t.byPrompt, before.messages[len(before.messages)-1])
		}
		return before
	}
	return nil
}

// editedTurn returns the id of any open turn that another begins like, and has outgrown by about one exchange. So does a
// conversation whose old messages are replaced one by one.
func (t *turnTracker) editedTurn(own *turn) []string {
	const maxGrowth = 4
	for _, hash := range slices.Backward(own.messages) {
		place, found := t.byMessage[hash]
		if !found {
			continue
		}
		id := t.ids[place]
		before := t.open[id]
		if before == nil {
			return nil
		}
		growth := len(own.messages) - len(before.messages)
		if growth <= 0 || growth > maxGrowth {
			return nil
		}
		return []string{id}
	}
	return nil
}

// goesOnFrom reports whether a turn has a history as long as the one before. One that was compacted has not, nor has
// a sub-agent, or a question that only shares a session's name.
func goesOnFrom(before, own *turn) bool {
	const minWindow = 3
	if before.round != own.round || before.model != own.model || before.agent != own.agent {
		return false
	}
	if !own.system.Valid {
		return true
	}
	had := len(before.messages)
	return had > 0 && (len(own.messages) > had || len(own.messages) == had && had >= minWindow)
}

// findBreak returns nil unless a turn fell out of step with the one before.
func findBreak(before, own *turn, row *traces.Row, held int64) *breakage {
	sameMessages := commonLength(before.messages, own.messages)
	prefix := &row.Request.Prefix
	b := breakage{earlier: before.id, blockSize: prefix.BlockSize, unit: prefix.Unit}
	b.offset = int64(commonLength(before.blocks, own.blocks)) * prefix.BlockSize
	switch {
	case !own.system.Valid && own.length > before.length && 2*(b.offset+b.blockSize) < before.length:
		b.message = unknownMessage
	case before.system != own.system && sameMessages > 0:
	case before.system == own.system && sameMessages < len(before.messages)-1:
		b.message = sameMessages + 1
	default:
		// What only the last message had, such as a reminder or retrieved text, was never to be used again.
		return nil
	}
	shared := float64(min(before.length, own.length)) / float64(own.length)
	b.tokens = int64(shared*float64(row.Reply.Usage.Input.Value)) - held
	if b.tokens < minReuse/2 {
		return nil
	}
	return new(b)
}

// commonLength returns how many elements two lists start alike with.
func commonLength[T comparable](a, b []T) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
