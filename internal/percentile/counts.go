package percentile

import (
	"math"
	"math/big"
	"math/bits"
	"slices"
)

// scales is the number of shifts that it takes to bring any magnitude down to coarseBits.
const scales = 64 - coarseBits

// coarseCounts counts values of any size by their leading bits.
type coarseCounts struct {
	count       int
	least, most int64
	// The sum has 128 bits, so it cannot overflow.
	sumHigh int64
	sumLow  uint64
	// buckets is in the order of the values. The negative ones have its first half, and each shift has a row, which is
	// nil until it is needed.
	buckets [2 * scales]*[1 << coarseBits]int
}

// bucketOf returns the row and the place in it that count a value.
func bucketOf(value int64) (row, place int) {
	magnitude := uint64(value ^ value>>63)
	shift := max(0, bits.Len64(magnitude)-coarseBits)
	// The leading bits of a negative value, in two's complement, rise with it too.
	place = int(value>>shift) & (1<<coarseBits - 1)
	if value < 0 {
		return scales - 1 - shift, place
	}
	return scales + shift, place
}

// rangeOf is the reverse of [bucketOf].
func rangeOf(row, place int) (low, high int64) {
	shift := row - scales
	if row < scales {
		shift = scales - 1 - row
		place -= 1 << coarseBits
	}
	low = int64(place) << shift
	return low, low + (1<<shift - 1)
}

func (c *coarseCounts) add(values []int64) {
	c.count += len(values)
	least, most := c.least, c.most
	sumHigh, sumLow := c.sumHigh, c.sumLow
	for _, value := range values {
		least = min(least, value)
		most = max(most, value)
		sumHigh, sumLow = add128(sumHigh, sumLow, value>>63, uint64(value))
		row, place := bucketOf(value)
		c.row(row)[place]++
	}
	c.least, c.most = least, most
	c.sumHigh, c.sumLow = sumHigh, sumLow
}

// add128 adds two numbers of 128 bits.
func add128(aHigh int64, aLow uint64, bHigh int64, bLow uint64) (high int64, low uint64) {
	low, carry := bits.Add64(aLow, bLow, 0)
	return aHigh + bHigh + int64(carry), low
}

func (c *coarseCounts) row(index int) *[1 << coarseBits]int {
	if c.buckets[index] == nil {
		c.buckets[index] = new([1 << coarseBits]int)
	}
	return c.buckets[index]
}

func (c *coarseCounts) merge(other *coarseCounts) {
	c.count += other.count
	c.least = min(c.least, other.least)
	c.most = max(c.most, other.most)
	c.sumHigh, c.sumLow = add128(c.sumHigh, c.sumLow, other.sumHigh, other.sumLow)
	for i, row := range other.buckets {
		if row != nil {
			addCounts(c.row(i)[:], row[:])
		}
	}
}

// mean returns that of one or more values, rounded half away from zero.
func (c *coarseCounts) mean() int64 {
	sum := new(big.Int).Lsh(big.NewInt(c.sumHigh), 64)
	sum.Add(sum, new(big.Int).SetUint64(c.sumLow))
	sum.Add(sum, big.NewInt(int64(sum.Sign()*(c.count/2))))
	return sum.Quo(sum, big.NewInt(int64(c.count))).Int64()
}

// find returns the bucket of the value with a rank, which must be from 1 to the count.
func (c *coarseCounts) find(rank int) target {
	for i, row := range c.buckets {
		if row == nil {
			continue
		}
		if inRow := sum(row[:]); rank > inRow {
			rank -= inRow
			continue
		}
		place, rankInBucket := locate(row[:], rank)
		low, high := rangeOf(i, place)
		return target{low: low, high: high, count: row[place], rank: rankInBucket}
	}
	return target{low: math.MaxInt64, high: math.MaxInt64}
}

// fineCounts looks into the range of a target. It keeps the values if they are few, and otherwise counts them.
type fineCounts struct {
	target
	kept []int64
	// counts is nil if the values are kept.
	counts []int
}

func newFineCounts(t target) fineCounts {
	c := fineCounts{target: t}
	if t.count > maxKept {
		c.counts = make([]int, t.width()>>t.fineShift()+1)
	}
	return c
}

func (c *fineCounts) add(values []int64) {
	low, width, shift := c.low, c.width(), c.fineShift()
	if width == 0 {
		return
	}
	for _, value := range values {
		// A value below the range wraps around to a large offset.
		offset := uint64(value - low)
		switch {
		case offset > width:
		case c.counts != nil:
			c.counts[offset>>shift]++
		default:
			c.kept = append(c.kept, value)
		}
	}
}

// narrow returns the part of the range that holds the percentile.
func (c *fineCounts) narrow() (target, error) {
	if len(c.kept)+sum(c.counts) != c.count {
		return target{}, ErrChanged
	}
	if c.counts == nil {
		slices.Sort(c.kept)
		found := c.kept[c.rank-1]
		return target{low: found, high: found}, nil
	}
	place, rank := locate(c.counts, c.rank)
	shift := c.fineShift()
	low := c.low + int64(place)<<shift
	high := low + min(1<<shift-1, c.high-low)
	return target{low: low, high: high, count: c.counts[place], rank: rank}, nil
}

// locate returns which of some buckets holds the value with a rank, and its rank there. One of them must.
func locate(counts []int, rank int) (place, rankInBucket int) {
	for rank > counts[place] {
		rank -= counts[place]
		place++
	}
	return place, rank
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// addCounts adds each of more to the same one of counts.
func addCounts(counts, more []int) {
	for i, count := range more {
		counts[i] += count
	}
}
