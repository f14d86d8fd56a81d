package link

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// Cache simulates prefix caches of every size at once. Each learns a prompt as it
// arrives, and evicts the least recently used blocks, a prompt's tail first.
// The zero value is empty.
//
// Prompts are kept in a radix tree. A block is in a cache if the tokens used since
// it was last used fit, so each node knows the request that last used it, and a
// running sum gives the tokens that later requests have used last.
type Cache struct {
	roots map[prefixScope]*node
	// laterChildren has the children for which their parent has no room.
	laterChildren map[branch]*node
	nodes         slab[node]
	hashes        slab[uint64]
	// lastUsed has, for each request, the tokens that no later one has used.
	lastUsed runningSums
	// gained has the hits that each of the sizes adds to the one before.
	gained [len(sizes) + 1]int64
	// path has the nodes that the latest prompt matched, from the root down.
	path []stretch
	// hashed is set if the latest row had hashes.
	hashed bool
	// chains adds the history that an engine holds to the prompts that refer to it.
	chains Chains
}

// prefixScope is what two prompts must have in common to share any block.
type prefixScope struct {
	// model is not part of the hashes, since a replay may send the prompts of several models to one.
	model     string
	scope     string
	unit      traces.Unit
	blockSize int64
}

// branch names a child by its parent and its first hash.
type branch struct {
	from  *node
	first uint64
}

// node is a run of blocks that have always been used together.
type node struct {
	hashes []uint64
	tokens int64
	// blockTokens is the size of each block but perhaps the last.
	blockTokens float64
	// lastUser is the number of the request that used the blocks last.
	lastUser int32
	// children has its first two children, which are all that most nodes have.
	children [2]*node
}

// stretch is a node as a request found it.
type stretch struct {
	node
	// depth is the tokens that were used more recently. A cache of depth + tokens holds the whole node.
	depth int64
}

// sizes are the cache sizes that are simulated. They start at 1,024 tokens, and double every four steps.
var sizes = func() (s [128]int64) {
	for i := range s {
		s[i] = int64(math.Round(1024 * math.Exp2(float64(i)/4)))
	}
	return s
}()

// Add returns how many of the row's input tokens a cache without bounds held.
// That is unknown for a row without hashes or without an input count.
func (c *Cache) Add(row *traces.Row) traces.Optional[int64] {
	if row.Request.Dialect != traces.OpenAIResponses {
		return c.add(row)
	}
	whole := *row
	whole.Request.Prefix = c.chains.Prefix(row)
	return c.add(&whole)
}

// CachedModel returns the model whose cache a row's blocks are in, since two models share none. It is empty for hashes
// of tokens: their source has decided what they share.
func CachedModel(row *traces.Row) string {
	if row.Request.Prefix.Unit != traces.Bytes {
		return ""
	}
	return strings.TrimSuffix(row.Request.Model, ":latest") // Ollama takes a name with or without this tag.
}

// add is [Cache.Add] for a row whose prefix is that of its whole prompt.
func (c *Cache) add(row *traces.Row) traces.Optional[int64] {
	prefix := &row.Request.Prefix
	c.hashed = prefix.BlockSize > 0
	if !c.hashed {
		return traces.Optional[int64]{}
	}
	request := int32(c.lastUsed.grow())
	at := c.root(prefixScope{CachedModel(row), prefix.Scope, prefix.Unit, prefix.BlockSize})
	rest := prefix.Hashes
	c.path = c.path[:0]
	for len(rest) > 0 {
		next := c.child(at, rest[0])
		if next == nil {
			break
		}
		at = c.matching(at, next, rest)
		found := stretch{node: *at}
		if last := len(c.path) - 1; last >= 0 && c.path[last].lastUser == found.lastUser {
			found.depth = c.path[last].depth + c.path[last].tokens
		} else {
			found.depth = c.lastUsed.after(int(found.lastUser))
		}
		c.path = append(c.path, found)
		rest = rest[len(found.hashes):]
		at.lastUser = request
	}
	var used int64
	for _, found := range c.path {
		c.lastUsed.add(int(found.lastUser), -found.tokens)
		used += found.tokens
	}
	hits := int64(len(prefix.Hashes) - len(rest))
	if len(rest) > 0 {
		added := c.nodes.add(node{hashes: c.hashes.copyOf(rest...), blockTokens: blockTokens(row), lastUser: request})
		added.tokens = int64(added.blockTokens * float64(len(rest)))
		if row.Reply.Usage.Input.Valid {
			added.tokens = tokensInBlocks(row, int64(len(prefix.Hashes))) - tokensInBlocks(row, hits)
		}
		c.setChild(at, added)
		used += added.tokens
	}
	c.lastUsed.add(int(request), used)

	if !row.Reply.Usage.Input.Valid {
		return traces.Optional[int64]{}
	}
	c.countHits(row)
	return traces.Some(tokensInBlocks(row, hits))
}

// Match is what a cache held of one prompt.
type Match struct {
	// Hashed is set if the row had hashes. The rows that had are numbered from 0.
	Hashed bool
	// Blocks counts the blocks that were held. If it is 0, the rest is too.
	Blocks int
	// LastUser is the number of the row that used the last of those blocks last.
	LastUser int
	// Since is the tokens that later rows used last, and Needed the smallest cache that held all of the blocks.
	Since, Needed int64
}

// Latest returns the match of the row that was added last.
func (c *Cache) Latest() Match {
	match := Match{Hashed: c.hashed}
	if !c.hashed {
		return match
	}
	for i, found := range c.path {
		if i == 0 || int(found.lastUser) != match.LastUser {
			match.Since = found.depth
		}
		match.Blocks += len(found.hashes)
		match.LastUser = int(found.lastUser)
		match.Needed = found.depth + found.tokens
	}
	return match
}

func (c *Cache) root(scope prefixScope) *node {
	if c.roots == nil {
		c.roots = map[prefixScope]*node{}
		c.laterChildren = map[branch]*node{}
	}
	if c.roots[scope] == nil {
		c.roots[scope] = &node{}
	}
	return c.roots[scope]
}

// child returns the child that starts with a hash, or nil if there is none.
func (c *Cache) child(parent *node, first uint64) *node {
	for _, child := range parent.children {
		if child == nil || child.hashes[0] == first {
			return child
		}
	}
	return c.laterChildren[branch{parent, first}]
}

// setChild adds a child, in place of any that starts with the same hash.
func (c *Cache) setChild(parent, child *node) {
	for i, other := range parent.children {
		if other == nil || other.hashes[0] == child.hashes[0] {
			parent.children[i] = child
			return
		}
	}
	c.laterChildren[branch{parent, child.hashes[0]}] = child
}

// matching returns the node for as much of a child as the hashes start with. If that is not all of it,
// the child is split: the head becomes a new node, so that the tail keeps the child's own children.
func (c *Cache) matching(parent, child *node, hashes []uint64) *node {
	n := 1 // the branch has matched the first hash
	for n < min(len(child.hashes), len(hashes)) && child.hashes[n] == hashes[n] {
		n++
	}
	if n == len(child.hashes) {
		return child
	}
	head := c.nodes.add(node{
		hashes:      child.hashes[:n],
		tokens:      min(child.tokens, int64(child.blockTokens*float64(n))),
		blockTokens: child.blockTokens,
		lastUser:    child.lastUser,
		children:    [2]*node{child},
	})
	c.setChild(parent, head)
	child.hashes = child.hashes[n:]
	child.tokens -= head.tokens
	return head
}

// countHits adds the row's hits to gained. A later block needs a cache at least as large as an earlier
// one does, so it goes up the sizes and along the path together.
func (c *Cache) countHits(row *traces.Row) {
	var blocksBefore, counted int64
	for _, found := range c.path {
		size, _ := slices.BinarySearch(sizes[:], found.depth+1)
		for ; ; size++ {
			blocks := int64(len(found.hashes))
			whole := size == len(sizes) || sizes[size] >= found.depth+found.tokens
			if !whole {
				blocks = min(blocks-1, int64(float64(sizes[size]-found.depth)/found.blockTokens))
			}
			hit := tokensInBlocks(row, blocksBefore+blocks)
			c.gained[size] += hit - counted
			counted = hit
			if whole {
				break
			}
		}
		blocksBefore += int64(len(found.hashes))
	}
}

// Point is the input tokens that a cache of one size held.
type Point struct {
	// Size is the cache's capacity in tokens.
	Size int64
	// Hits is the input tokens that it held, over all the rows.
	Hits int64
}

// Curve returns the hits for each cache size, four to a doubling. It ends at the first size that
// misses nothing that a larger one would hit.
func (c *Cache) Curve() (curve []Point) {
	last := 0
	hits := int64(0)
	for i := range sizes {
		if c.gained[i] > 0 {
			last = i
		}
	}
	for i, size := range sizes[:last+1] {
		hits += c.gained[i]
		curve = append(curve, Point{size, hits})
	}
	return curve
}

// countsTokens reports whether the size of the row's blocks is in the tokens of its usage.
func countsTokens(row *traces.Row) bool {
	return row.Request.Prefix.Unit == traces.Tokens && !row.Request.Synthetic || row.Request.Prefix.Length <= 0
}

// blockTokens returns about how many input tokens one block of the row's prompt holds.
func blockTokens(row *traces.Row) float64 {
	prefix := &row.Request.Prefix
	input := row.Reply.Usage.Input
	switch {
	case countsTokens(row):
		return float64(prefix.BlockSize)
	case input.Value > 0:
		return float64(prefix.BlockSize) * float64(input.Value) / float64(prefix.Length)
	default:
		return float64(wire.EstimateTokens(prefix.BlockSize))
	}
}

// tokensInBlocks converts the first blocks of a row's prompt to input tokens.
// For blocks of bytes, and for made-up prompts, which may be scaled, it takes the
// same share of the tokens.
func tokensInBlocks(row *traces.Row, blocks int64) int64 {
	prefix := &row.Request.Prefix
	input := max(0, row.Reply.Usage.Input.Value)
	covered := blocks * prefix.BlockSize
	if countsTokens(row) {
		return min(covered, input)
	}
	// This is input * covered / length, in 128 bits so that it cannot overflow.
	high, low := bits.Mul64(uint64(input), uint64(max(0, min(covered, prefix.Length))))
	tokens, _ := bits.Div64(high, low, uint64(prefix.Length))
	return int64(tokens)
}

// runningSums is a Fenwick tree that grows at its end.
type runningSums struct {
	// partial has at i the sum of the values from i&(i+1) to i.
	partial []int64
	total   int64
}

// grow appends a zero, and returns its index.
func (s *runningSums) grow() int {
	i := len(s.partial)
	s.partial = append(s.partial, s.upTo(i-1)-s.upTo(i&(i+1)-1))
	return i
}

func (s *runningSums) add(i int, delta int64) {
	s.total += delta
	for ; i < len(s.partial); i |= i + 1 {
		s.partial[i] += delta
	}
}

// upTo returns the sum of the values from 0 to i, inclusive.
func (s *runningSums) upTo(i int) (sum int64) {
	for ; i >= 0; i = i&(i+1) - 1 {
		sum += s.partial[i]
	}
	return sum
}

func (s *runningSums) after(i int) int64 { return s.total - s.upTo(i) }
