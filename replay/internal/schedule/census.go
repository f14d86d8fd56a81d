package schedule

import (
	"cmp"
	"slices"
	"time"
)

// Census knows which prefixes several conversations of a trace have in common. Clones keep those, as more users would,
// and get the rest of their prompts to themselves.
type Census struct {
	// owners holds, for each block, the number of the one conversation that used it, or severalOwners.
	owners map[uint64]int32
	// span is the offset of the last row.
	span time.Duration
	// rows counts the rows.
	rows int
}

const severalOwners = -1

// TakeCensus reads a whole trace.
func TakeCensus(rows Rows) (*Census, error) {
	type conversation struct{ family, agent string }
	census := &Census{owners: map[uint64]int32{}}
	numbers := map[conversation]int32{}
	var families families
	// The shape is a closed loop, since that remembers every link and needs no send times.
	for turn, err := range linked(rows, Shape{Speed: 1, Concurrency: 1}) {
		if err != nil {
			return nil, err
		}
		blocks := chainedIDs(&turn.Request.Prefix)
		families.assign(turn, blocks)
		name := conversation{turn.family, turn.Agent}
		if numbers[name] == 0 {
			numbers[name] = int32(len(numbers) + 1)
		}
		census.addBlocks(blocks, numbers[name])
		census.span = turn.At
		census.rows++
	}
	return census, nil
}

// HasPace reports whether the trace's requests arrive over some time, so that playing it again keeps their rate.
func (c *Census) HasPace() bool { return c.span > 0 }

// period returns the time from the trace's start to that of a repeat: its span, and one more of its mean gaps.
func (c *Census) period() time.Duration {
	return c.span + c.span/time.Duration(max(1, c.rows-1))
}

func (c *Census) addBlocks(blocks []uint64, conversation int32) {
	for _, block := range blocks {
		owner, used := c.owners[block]
		if !used {
			c.owners[block] = conversation
		} else if owner != conversation {
			c.owners[block] = severalOwners
		}
	}
}

// commonBlocks returns how many leading blocks of a prompt several conversations have.
func (c *Census) commonBlocks(blocks []uint64) int {
	n := 0
	for n < len(blocks) && c.owners[blocks[n]] == severalOwners {
		n++
	}
	return n
}

// families finds the sessions of a trace that names none. A prompt that starts with every full block of an earlier one
// is taken for its next turn. The zero value is ready for the first turn.
type families struct {
	// byLastBlock holds the family of each prompt that nothing has continued yet, by its last full block.
	byLastBlock map[uint64]string
}

// assign sets the family of the next turn of the trace, whose prompt has the blocks.
func (f *families) assign(turn *Turn, blocks []uint64) {
	turn.family = cmp.Or(turn.Session, turn.ID)
	// Where there are messages, the linker has already had better evidence.
	if turn.family != turn.ID || len(turn.Order.MessageHashes) > 0 {
		return
	}
	if f.byLastBlock == nil {
		f.byLastBlock = map[uint64]string{}
	}
	if prefix := &turn.Request.Prefix; prefix.BlockSize > 0 {
		fullBlocks := max(0, min(int64(len(blocks)), prefix.Length/prefix.BlockSize))
		blocks = blocks[:fullBlocks]
	}
	for _, block := range slices.Backward(blocks) {
		if family, ok := f.byLastBlock[block]; ok {
			turn.family = family
			delete(f.byLastBlock, block)
			break
		}
	}
	if len(blocks) > 0 {
		f.byLastBlock[blocks[len(blocks)-1]] = turn.family
	}
}
