package importer

import (
	"hash/fnv"
	"iter"
	"slices"

	"github.com/reprise/reprise/traces"
)

const (
	// madeUpScope is that of the prefix hashes which stand for cached counts.
	madeUpScope     = "cached"
	madeUpBlockSize = 64
	// maxMadeUpTokens is the longest prompt that gets such hashes. A replay makes up none that is longer.
	maxMadeUpTokens = 1 << 24
	// searchedPrompts is how many earlier prompts are searched for one that could have been in the cache.
	searchedPrompts = 64
)

// sharing works out which prompts started alike, for logs that have cached counts and no text. A prompt of which so
// many tokens were cached starts with that many tokens of an earlier one. It must be given the rows in arrival order.
type sharing struct {
	// assumeGrowth takes each prompt to start with the whole of the one before in its conversation, if it is longer.
	assumeGrowth bool

	prompts []sharedPrompt
	// latest has the last prompt of each conversation.
	latest map[conversation]promptID
	// openings has the last prompts of each model that began a conversation, and recent its last prompts of any kind.
	openings, recent map[string][]promptID
}

type conversation struct{ model, session, agent string }

// promptID is a position among the prompts, from 1. It is 0 for none.
type promptID int32

// sharedPrompt is a prompt, counted in blocks. Hashes are made of it only when a row is read, since those of a week of
// agents' work would not fit in memory.
type sharedPrompt struct {
	// seed makes the hashes of its own blocks.
	seed   uint64
	blocks int32
	// reach is the blocks of the prompt and its reply, which is the most that a later one can have found in the cache.
	reach int32
	// Its first shared blocks are those of base.
	shared int32
	base   promptID
	// previous is the prompt before it in its conversation.
	previous promptID
}

func (s *sharing) prompt(id promptID) *sharedPrompt { return &s.prompts[id-1] }

// add gives a row a prefix that [sharing.expand] completes.
func (s *sharing) add(row *traces.Row) {
	if s.latest == nil {
		s.latest = map[conversation]promptID{}
		s.openings = map[string][]promptID{}
		s.recent = map[string][]promptID{}
	}
	usage := &row.Reply.Usage
	model := row.Request.Model
	thread := conversation{model: model, session: row.Order.SessionHint, agent: row.Order.AgentHint}
	p := sharedPrompt{
		seed:     hashOf(row.ID),
		blocks:   int32(usage.Input.Value / madeUpBlockSize),
		reach:    int32(min(usage.Input.Value+usage.Output.Value, maxMadeUpTokens)/madeUpBlockSize) + 1,
		previous: s.latest[thread],
	}
	cached := int32((usage.Cached.Value + madeUpBlockSize/2) / madeUpBlockSize)
	if s.assumeGrowth && p.previous != 0 && s.prompt(p.previous).blocks <= p.blocks {
		cached = s.prompt(p.previous).blocks
	}
	p.base = s.findBase(p.previous, model, cached)
	if p.base != 0 {
		p.shared = min(cached, p.blocks, s.prompt(p.base).blocks)
	}
	// A base that has none of the shared blocks of its own is skipped, which keeps the chains short.
	for p.base != 0 && s.prompt(p.base).shared >= p.shared {
		p.base = s.prompt(p.base).base
	}
	s.prompts = append(s.prompts, p)

	id := promptID(len(s.prompts))
	if thread.session+thread.agent != "" {
		s.latest[thread] = id
	}
	if p.previous == 0 {
		s.openings[model] = appendRecent(s.openings[model], id)
	}
	s.recent[model] = appendRecent(s.recent[model], id)
	row.Request.Prefix = traces.Prefix{
		Hashes:    []uint64{uint64(id)},
		Unit:      traces.Tokens,
		BlockSize: madeUpBlockSize,
		Length:    usage.Input.Value,
		Scope:     madeUpScope,
	}
}

func appendRecent(ids []promptID, id promptID) []promptID {
	return append(ids[max(0, len(ids)-searchedPrompts+1):], id)
}

// findBase returns the latest prompt that is long enough to explain so many cached blocks, or else the longest. It
// looks in the conversation first, then at the openings of others, which share a system prompt, and then at any.
func (s *sharing) findBase(previous promptID, model string, cached int32) (longest promptID) {
	if cached == 0 {
		return 0
	}
	for id := range s.conversationFrom(previous) {
		if s.prompt(id).reach >= cached {
			return id
		}
	}
	if previous != 0 {
		return previous
	}
	for _, ids := range [][]promptID{s.openings[model], s.recent[model]} {
		for _, id := range slices.Backward(ids) {
			if s.prompt(id).blocks >= cached-1 {
				return id
			}
			if longest == 0 || s.prompt(id).blocks > s.prompt(longest).blocks {
				longest = id
			}
		}
	}
	return longest
}

// conversationFrom yields a prompt, and then those before it in its conversation.
func (s *sharing) conversationFrom(id promptID) iter.Seq[promptID] {
	return func(yield func(promptID) bool) {
		for i := 0; id != 0 && i < searchedPrompts && yield(id); i++ {
			id = s.prompt(id).previous
		}
	}
}

// expand replaces what [sharing.add] left in a row with a hash for each block.
func (s *sharing) expand(row *traces.Row) {
	prefix := &row.Request.Prefix
	if prefix.Scope != madeUpScope || len(prefix.Hashes) == 0 {
		return
	}
	id := promptID(prefix.Hashes[0])
	prefix.Hashes = make([]uint64, s.prompt(id).blocks)
	for end := s.prompt(id).blocks; end > 0; {
		p := s.prompt(id)
		fillBlocks(prefix.Hashes[p.shared:end], p.seed, int(p.shared))
		end = p.shared
		id = p.base
	}
}

// fillBlocks makes the hashes of a prompt's own blocks, of which the first is at the given position.
func fillBlocks(hashes []uint64, seed uint64, position int) {
	for i := range hashes {
		hashes[i] = seed + uint64(position+i)
	}
}

// hashOf returns a hash of some names that is the same in every run.
func hashOf(names ...string) uint64 {
	hash := fnv.New64a()
	for _, name := range names {
		hash.Write([]byte(name))
		hash.Write([]byte{0})
	}
	// FNV gives names that differ in their ends nearby hashes, which the blocks of a prompt would run into.
	sum := hash.Sum64()
	return (sum ^ sum>>32) * 0x9e3779b97f4a7c15
}
