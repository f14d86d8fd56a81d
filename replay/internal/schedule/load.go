package schedule

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// maxStagger bounds how far from its session a clone starts. Any more would blur the trace's own peaks, and hold more
// of the trace in memory.
const maxStagger = 30 * time.Second

// multiplied yields each session Load times.
func multiplied(turns Stream, shape Shape, census *Census) Stream {
	return func(yield func(*Turn, error) bool) {
		m := newMultiplier(shape, census)
		for turn, err := range turns {
			if err != nil {
				yield(nil, err)
				return
			}
			m.addCopies(turn)
			// No copy of a later turn can be moved to before this offset.
			settled := turn.At - m.stagger.reach
			if !m.yieldUntil(settled, yield) {
				return
			}
		}
		m.yieldUntil(math.MaxInt64, yield)
	}
}

// multiplier makes the copies of turns, and puts them in order.
type multiplier struct {
	sorter
	load     float64
	census   *Census
	stagger  stagger
	families families
	// starts holds the start of each family so far, by its name.
	starts map[string]familyStart
}

// familyStart says which session of the trace a family is, counted from 0, and when it began.
type familyStart struct {
	ordinal int
	at      time.Duration
}

func newMultiplier(shape Shape, census *Census) *multiplier {
	return &multiplier{
		load:    shape.Load,
		census:  census,
		stagger: newStagger(shape, census),
		starts:  map[string]familyStart{},
		sorter:  newSorter(),
	}
}

// addCopies takes the next turn of the trace.
func (m *multiplier) addCopies(turn *Turn) {
	blocks := chainedIDs(&turn.Request.Prefix)
	m.families.assign(turn, blocks)
	start, known := m.starts[turn.family]
	if !known {
		start = familyStart{ordinal: len(m.starts), at: turn.At}
		m.starts[turn.family] = start
	}
	for n := range m.copiesOf(start.ordinal) {
		clone := turn.clone(n)
		if n > 0 {
			clone.At += m.stagger.shift(start, n)
			clone.Common = m.census.commonBlocks(blocks)
		}
		m.add(clone)
	}
}

// copiesOf returns how often a session is played. The fraction of the load picks sessions by the golden ratio, which
// spreads them evenly, and keeps those that every smaller fraction picks.
func (m *multiplier) copiesOf(ordinal int) int {
	whole, fraction := math.Modf(m.load)
	if math.Mod(float64(ordinal)*math.Phi, 1) < fraction {
		return int(whole) + 1
	}
	return int(whole)
}

// clone returns a copy of a turn whose copy number is higher by n, with the ids of that copy of its session.
func (t *Turn) clone(n int) *Turn {
	c := *t
	c.Copy += n
	c.ID = copyName(t.ID, n)
	c.Session = copyName(t.Session, n)
	c.DependsOn = nil
	for _, id := range t.DependsOn {
		c.DependsOn = append(c.DependsOn, copyName(id, n))
	}
	return &c
}

// copyName returns the id that a name has in the nth copy of a session. An empty name stays empty.
func copyName(name string, n int) string {
	if n == 0 || name == "" {
		return name
	}
	return name + "~" + strconv.Itoa(n)
}

// stagger moves clones off their sessions, so that they do not arrive in bursts. The zero value moves nothing.
type stagger struct {
	// window is the time that is played.
	window time.Duration
	// reach is the furthest that a clone moves, either way.
	reach time.Duration
}

func newStagger(shape Shape, census *Census) stagger {
	if census == nil {
		return stagger{}
	}
	window := shape.Scaled(census.span)
	if shape.Duration > 0 {
		window = min(window, shape.Warmup+shape.Limit())
	}
	return stagger{window: window, reach: min(shape.Scaled(maxStagger), window/10)}
}

// shift returns how far a clone moves, which is the same for all its turns. A start that would cross either end of the
// window is reflected there, so that the load is as high at the ends as in between.
func (s stagger) shift(family familyStart, clone int) time.Duration {
	random := rand.New(rand.NewPCG(uint64(family.ordinal), uint64(clone)))
	move := time.Duration((2*random.Float64() - 1) * float64(s.reach))
	start := (family.at + move).Abs()
	crossesEnd := (start > s.window) != (family.at > s.window)
	if crossesEnd {
		start = 2*s.window - start
	}
	return start - family.at
}
