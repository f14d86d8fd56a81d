package link

import (
	"hash/maphash"
	"math/bits"

	"github.com/reprise/reprise/traces"
)

// IdealCache is a prefix cache that never evicts and learns each prompt as it
// arrives. The zero value is empty.
type IdealCache struct {
	seed   maphash.Seed
	blocks map[uint64]struct{}
}

type prefixScope struct {
	scope     string
	unit      traces.Unit
	blockSize int64
}

// Add returns how many of the row's input tokens the cache already held. That
// is unknown for a row without hashes or without an input count.
func (c *IdealCache) Add(row *traces.Row) traces.Optional[int64] {
	prefix := row.Request.Prefix
	if prefix.BlockSize <= 0 {
		return traces.Optional[int64]{}
	}
	if c.blocks == nil {
		c.seed, c.blocks = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	// Some sources hash each block alone, so the chain is made here.
	chain := maphash.Comparable(c.seed, prefixScope{prefix.Scope, prefix.Unit, prefix.BlockSize})
	var hits int64
	for _, hash := range prefix.Hashes {
		chain = maphash.Comparable(c.seed, [2]uint64{chain, hash})
		known := len(c.blocks)
		if c.blocks[chain] = struct{}{}; len(c.blocks) == known {
			hits++
		}
	}
	return TokensInBlocks(row, hits)
}

// TokensInBlocks converts the first blocks of a row's prompt to input tokens.
// For blocks of bytes it takes the same share of the tokens.
func TokensInBlocks(row *traces.Row, blocks int64) traces.Optional[int64] {
	prefix, input := row.Request.Prefix, row.Reply.Usage.Input
	if !input.Valid || input.Value < 0 {
		return traces.Optional[int64]{}
	}
	covered := blocks * prefix.BlockSize
	if prefix.Unit == traces.Tokens || prefix.Length <= 0 {
		return traces.Some(min(covered, input.Value))
	}
	high, low := bits.Mul64(uint64(input.Value), uint64(max(0, min(covered, prefix.Length))))
	tokens, _ := bits.Div64(high, low, uint64(prefix.Length))
	return traces.Some(int64(tokens))
}
