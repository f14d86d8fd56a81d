package batching

import (
	"slices"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// Prefix is the start of one or more prompts. It adds a stretch of blocks to a shorter prefix, and no two prompts part
// within that stretch, so a cache deals in a few stretches where a prompt has thousands of blocks.
type Prefix struct {
	// parent is nil for the empty prefix.
	parent *Prefix
	// blocks has the hashes of the stretch.
	blocks []uint64
	// end is the length of the whole prefix in tokens.
	end int64
}

// tokens returns the length of the stretch that a prefix adds to its parent.
func (p *Prefix) tokens() int64 { return p.end - p.parent.end }

// Prompts is a radix tree of prompts. Adding one may split the stretches of others, so all must be added before any is
// played. The zero value is empty.
type Prompts struct {
	roots    map[scope]*Prefix
	children map[branch]*Prefix
}

// scope is what two prompts must have in common for their hashes to be compared.
type scope struct {
	model, hashes string
	unit          traces.Unit
	blockSize     int64
}

type branch struct {
	parent     *Prefix
	firstBlock uint64
}

// Clone says how a copy of a request differs from the request. The zero value is the request itself.
type Clone struct {
	// Copy numbers the copy. Past its first Common blocks, it shares its prompt only with others of that number.
	Copy, Common int
}

// Add adds the prompt of a row, which is so many tokens long. It returns nil for a row without hashes. reusable is how
// much of it the earlier prompts have too.
func (t *Prompts) Add(row *traces.Row, tokens int64, clone Clone) (whole *Prefix, reusable int64) {
	hashed := &row.Request.Prefix
	if hashed.BlockSize <= 0 || hashed.Length <= 0 || len(hashed.Hashes) == 0 {
		return nil, 0
	}
	blocks := clone.Hashes(hashed.Hashes)
	tokensIn := func(count int) int64 {
		share := min(1, float64(count)*float64(hashed.BlockSize)/float64(hashed.Length))
		return int64(share * float64(tokens))
	}
	at := t.root(scope{link.CachedModel(row), hashed.Scope, hashed.Unit, hashed.BlockSize})
	matched := 0
	for matched < len(blocks) {
		next := t.children[branch{at, blocks[matched]}]
		if next == nil {
			added := &Prefix{
				parent: at,
				blocks: slices.Clone(blocks[matched:]),
				end:    max(at.end, tokensIn(len(blocks))),
			}
			t.children[branch{at, blocks[matched]}] = added
			return added, min(at.end, tokens)
		}
		common := commonLength(next.blocks, blocks[matched:])
		matched += common
		if common < len(next.blocks) {
			next = t.split(next, common, tokensIn(matched))
		}
		at = next
	}
	return at, min(at.end, tokens)
}

// Hashes returns those of the copy, given those of the request.
func (c Clone) Hashes(hashes []uint64) []uint64 {
	if c.Copy == 0 {
		return hashes
	}
	// An odd factor gives each copy a mask of its own.
	mask := uint64(c.Copy) * 0x9e3779b97f4a7c15 //nolint:gosec // A copy's number is not negative.
	blocks := slices.Clone(hashes)
	for i := c.Common; i < len(blocks); i++ {
		blocks[i] ^= mask
	}
	return blocks
}

func (t *Prompts) root(s scope) *Prefix {
	if t.roots == nil {
		t.roots = map[scope]*Prefix{}
		t.children = map[branch]*Prefix{}
	}
	if t.roots[s] == nil {
		t.roots[s] = &Prefix{}
	}
	return t.roots[s]
}

// split makes a prefix of the first blocks of a stretch, which end near a token, and returns it.
func (t *Prompts) split(p *Prefix, blocks int, near int64) *Prefix {
	head := &Prefix{parent: p.parent, blocks: p.blocks[:blocks], end: min(max(near, p.parent.end), p.end)}
	p.parent = head
	p.blocks = p.blocks[blocks:]
	t.children[branch{head.parent, head.blocks[0]}] = head
	t.children[branch{head, p.blocks[0]}] = p
	return head
}

func commonLength(a, b []uint64) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
