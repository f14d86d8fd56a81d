package convert

import (
	"fmt"
	"hash/maphash"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// blockIDs numbers Mooncake's blocks in the order of their first use. Two blocks get one id only if the source's
// hashes match from the start of the prompt to the blocks' end.
type blockIDs struct {
	seed maphash.Seed
	// known maps the key of each block so far to its id.
	known map[uint64]int64
	next  int64
	// bytesPerToken is one figure for the whole trace, so that a shared prefix is cut at the same places in every
	// prompt. It applies to rows whose hashes are of bytes.
	bytesPerToken float64
}

// newBlockIDs reads the trace once, to learn how many bytes make a token.
func newBlockIDs(trace *traces.Trace) (*blockIDs, error) {
	var bytes, tokens int64
	for row, err := range trace.Rows() {
		if err != nil {
			return nil, err
		}
		input := row.Reply.Usage.Input
		if input.Valid && row.Request.Prefix.Unit == traces.Bytes {
			bytes += row.Request.Prefix.Length
			tokens += input.Value
		}
	}
	return &blockIDs{
		seed:          maphash.MakeSeed(),
		known:         map[uint64]int64{},
		bytesPerToken: float64(bytes) / float64(max(1, tokens)),
	}, nil
}

// of returns the id of each block of a prompt. A block that the source's hashes do not cover gets a new one.
func (b *blockIDs) of(row *traces.Row) []int64 {
	prefix := row.Request.Prefix
	tokens := row.Reply.Usage.Input.Value
	unitsPerToken := 1.0
	if prefix.Unit == traces.Bytes {
		unitsPerToken = b.bytesPerToken
	}
	covered := int64(len(prefix.Hashes)) * prefix.BlockSize
	// chain is a digest of the source's first hashes, and chained is how many of them it holds.
	chain := maphash.String(b.seed, fmt.Sprintln(link.CachedModel(row), prefix.Scope, prefix.Unit, prefix.BlockSize))
	var chained int64
	var ids []int64
	for start := int64(0); start < tokens; start += mooncakeBlockTokens {
		endToken := min(start+mooncakeBlockTokens, tokens)
		end := int64(float64(endToken) * unitsPerToken)
		if prefix.BlockSize <= 0 || end > covered {
			ids = append(ids, b.fresh())
			continue
		}
		for chained*prefix.BlockSize < end {
			chain = b.extend(chain, prefix.Hashes[chained])
			chained++
		}
		// The key includes the position, since one of the source's blocks may span several of Mooncake's.
		ids = append(ids, b.lookUp(b.extend(chain, uint64(start))))
	}
	return ids
}

// extend returns the digest of a chain with one more value.
func (b *blockIDs) extend(chain, value uint64) uint64 {
	return maphash.Comparable(b.seed, [2]uint64{chain, value})
}

// lookUp returns the id of the block with this key, and gives it one if it is new.
func (b *blockIDs) lookUp(key uint64) int64 {
	id, known := b.known[key]
	if !known {
		id = b.fresh()
		b.known[key] = id
	}
	return id
}

func (b *blockIDs) fresh() int64 {
	id := b.next
	b.next++
	return id
}
