// Package link finds what requests have in common: it hashes prompts, measures
// how much of them a cache could reuse, and joins requests into sessions.
//
// [HashPrompt] hashes a request with a [Key], and [HintsOf] reads what its client says about it. Both
// go into the row. A [Cache] and a [Linker] later work from rows alone, so they need no text.
package link

import (
	"encoding/binary"
	"hash"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// BlockBytes is how much of a prompt one prefix hash stands for. It is about 32 tokens, close to the
// block size of engines' caches.
const BlockBytes = 128

// Prompt is the hashes of one prompt.
type Prompt struct {
	key Key

	// blocks sees all of the prompt. system sees the tools and leading system
	// text, and conversation the rest, so that a session outlives a change to
	// the date in its system prompt.
	blocks               blockChain
	system, conversation hash.Hash

	// role is that of the message being hashed.
	role string
	// inConversation is set from the first message that is neither tools nor system text.
	inConversation bool
	// messages has the hash of the conversation at the end of each message.
	messages []uint64
	// replying stops the reply from being counted as prompt.
	replying bool
	// batch and scratch are buffers that are used again.
	batch, scratch []byte
}

// HashPrompt hashes the canonical form of a request's prompt.
func HashPrompt(key Key, request wire.Request, blockBytes int) *Prompt {
	p := &Prompt{
		key: key,
		blocks: blockChain{
			hash:   key.start("blocks"),
			size:   blockBytes,
			hashes: make([]uint64, 0, request.Bytes/blockBytes+1),
		},
		system:       key.start("system"),
		conversation: key.start("conversation"),
	}
	// A salt or an adapter changes every block, and takes no room in any.
	p.blocks.hash.Write(request.CacheKey())
	request.WalkPrompt(p)
	p.blocks.finish()
	p.endMessage()
	p.batch = nil // A prompt is held for as long as its reply streams.
	return p
}

// Describe stores the hashes in a row.
func (p *Prompt) Describe(row *traces.Row) {
	row.Request.Prefix = traces.Prefix{
		Hashes:    p.blocks.hashes,
		Unit:      traces.Bytes,
		BlockSize: int64(p.blocks.size),
		Length:    p.blocks.length,
		Scope:     p.key.Scope(),
	}
	row.Order.SystemHash = traces.Some(sum(p.system, nil))
	row.Order.MessageHashes = p.messages
}

// ReplyHash returns the hash that the reply will have as a message of the next
// turn. It may be called once.
func (p *Prompt) ReplyHash(message []byte) traces.Optional[uint64] {
	if !p.inConversation || len(message) == 0 {
		return traces.Optional[uint64]{}
	}
	p.replying = true
	wire.WalkMessage(message, p)
	return traces.Some(sum(p.conversation, nil))
}

// Message implements [wire.PromptVisitor].
func (p *Prompt) Message(role string) {
	// One reply may come back as several items, or continue a prefilled one.
	if role == wire.RoleAssistant && p.role == role {
		return
	}
	p.endMessage()
	p.role = role
	p.inConversation = p.inConversation || role != wire.RoleTools && role != wire.RoleSystem && role != wire.RolePlain
	if role != wire.RolePlain {
		p.write(wire.PartText, []byte(roleMark(role)))
	}
}

// roleMark returns the text that is hashed at the start of a message.
func roleMark(role string) string { return "\x1e" + role + "\x1f" }

func (p *Prompt) endMessage() {
	if p.inConversation && !p.replying {
		p.messages = append(p.messages, sum(p.conversation, nil))
	}
}

// Part implements [wire.PromptVisitor].
func (p *Prompt) Part(kind wire.PartKind, value rawjson.Value) {
	if kind != wire.PartMedia {
		p.writeText(kind, value)
		return
	}
	// A digest keeps a megabyte of base64 from outweighing the text.
	digest := p.key.start("media")
	value.Text(func(piece []byte) { digest.Write(piece) })
	p.write(kind, digest.Sum(nil))
}

// writeText hashes a value's text. Each escape ends a piece, and a hash is slow to take short ones, so they are joined.
func (p *Prompt) writeText(kind wire.PartKind, value rawjson.Value) {
	const batchBytes = 4 << 10
	batch := p.batch[:0]
	value.Text(func(piece []byte) {
		if len(batch)+len(piece) <= batchBytes {
			batch = append(batch, piece...)
			return
		}
		p.write(kind, batch)
		p.write(kind, piece)
		batch = batch[:0]
	})
	p.write(kind, batch)
	p.batch = batch
}

func (p *Prompt) write(kind wire.PartKind, text []byte) {
	if !p.replying {
		p.blocks.write(text)
	}
	switch {
	case p.role == wire.RolePlain:
	case !p.inConversation:
		p.system.Write(text)
	case p.role != wire.RoleAssistant:
		p.conversation.Write(text)
	case kind != wire.PartReasoning:
		// Clients send a reply back without its reasoning, trimmed, and with its
		// arguments spaced anew.
		p.scratch = p.scratch[:0]
		for _, c := range text {
			if c > ' ' {
				p.scratch = append(p.scratch, c)
			}
		}
		p.conversation.Write(p.scratch)
	}
}

// blockChain hashes everything so far at the end of each block.
type blockChain struct {
	hash    hash.Hash
	size    int
	length  int64
	hashes  []uint64
	scratch [32]byte
}

func (c *blockChain) write(text []byte) {
	for len(text) > 0 {
		room := c.size - int(c.length%int64(c.size))
		n := min(room, len(text))
		c.hash.Write(text[:n])
		text = text[n:]
		c.length += int64(n)
		if n == room {
			c.hashes = append(c.hashes, sum(c.hash, c.scratch[:0]))
		}
	}
}

func (c *blockChain) finish() {
	if c.length%int64(c.size) != 0 {
		c.hashes = append(c.hashes, sum(c.hash, nil))
	}
}

// sum returns the first 64 bits of a hash. scratch, unless nil, saves an allocation.
func sum(h hash.Hash, scratch []byte) uint64 { return binary.BigEndian.Uint64(h.Sum(scratch)) }
