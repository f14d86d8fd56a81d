package findings

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/rates"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

func init() {
	register(&rule{
		id:    "slow_collectives",
		title: "Collectives between GPUs are slow",
		advice: "Use nvidia-smi topo -m and NCCL_DEBUG=INFO to check that the ranks communicate directly, " +
			"not through host memory or a socket. If the GPUs have no fast link, " +
			"use pipeline parallelism or separate replicas.",
		price: priceSlowCollectives,
		busy:  true,
	})
}

const (
	// launchLatency and hopLatency are the nanoseconds that a collective is allowed whatever its size: once, and for
	// each hop of a ring. They are generous for NVLink and PCIe.
	launchLatency, hopLatency = 20_000, 5_000
	// slowCollective is how many times its allowance a collective must take to be slow.
	slowCollective = 3
	// pcie3 and pcie5 are the bytes a second that 16 lanes carry in one direction.
	pcie3, pcie5 = 16e9, 64e9
)

// link is the range of bytes a second that the ranks of a collective should be able to send.
type link struct {
	// least is what a collective is judged by, and most is what bounds the gain.
	least, most float64
}

// linkOf returns the link of a collective. A GPU's peak is that of all its links together. On a board without a
// switch each leads to one peer, so a small group has only its part of them.
func (j *judge) linkOf(c *rates.Collective) link {
	const ampere = 80
	if j.Peaks == nil || j.Peaks.Link == 0 {
		return link{least: pcie3, most: pcie5}
	}
	// Since Ampere such boards have up to four of NVIDIA's GPUs. Older ones, and AMD's, have eight.
	peers := 7.0
	if j.Ledger.GPUs[c.GPU].Capability >= ampere {
		peers = 3
	}
	part := j.Peaks.Link * float64(c.Ranks-1) / peers
	return link{least: min(j.Peaks.Link, max(pcie3, part)), most: j.Peaks.Link}
}

// allowance returns the nanoseconds that a collective needs on a link of so many bytes a second.
func allowance(c *rates.Collective, bandwidth float64) int64 {
	hops := int64(c.Rounds() * (c.Ranks - 1))
	return launchLatency + hops*hopLatency + int64(1e9*c.BusBytes()/bandwidth)
}

// sizeClass is what collectives must share to be judged together. Their sizes are within a factor of two.
type sizeClass struct {
	pattern         timeline.Pattern
	ranks, sizeBits int
}

// classifyCollectives groups the collectives that can be judged on a GPU. They need a size, and the kernels of all
// their ranks, since any other time may be a wait. An all-to-all is left out, since its ranks send unequal parts.
func (j *judge) classifyCollectives(gpu *account.GPU) map[sizeClass][]*rates.Collective {
	classes := map[sizeClass][]*rates.Collective{}
	for i := range j.Collectives {
		c := &j.Collectives[i]
		isJudged := c.GPU == gpu.Index && (c.Step != timeline.None || len(j.layout.Steps) == 0)
		if isJudged && c.BusBytes() > 0 && c.Recorded == c.Ranks && c.Pattern != timeline.AllToAll {
			class := sizeClass{pattern: c.Pattern, ranks: c.Ranks, sizeBits: bits.Len64(uint64(c.Bytes))}
			classes[class] = append(classes[class], c)
		}
	}
	return classes
}

// slowClass is a class of collectives that is slow as a rule.
type slowClass struct {
	// typical is its collective of the median time.
	typical *rates.Collective
	count   int
	// costs holds the time above the allowance in each step, and cost is their sum.
	costs map[int32]int64
	cost  int64
}

// judgeClass prices a class of collectives. It costs nothing unless most of them are slow, and that repeats.
func (j *judge) judgeClass(class []*rates.Collective) slowClass {
	slices.SortStableFunc(class, func(a, b *rates.Collective) int { return cmp.Compare(a.Exposed, b.Exposed) })
	slow := slowClass{typical: class[(len(class)-1)/2], costs: map[int32]int64{}}
	on := j.linkOf(slow.typical)
	for _, c := range class {
		if c.Exposed > slowCollective*allowance(c, on.least) {
			// One that is far slower than its like, as a communicator's first is, has another cause for the rest.
			cost := min(c.Exposed, maxExcess*slow.typical.Exposed) - allowance(c, on.most)
			slow.costs[c.Step] += cost
			slow.cost += cost
			slow.count++
		}
	}
	repeats := len(slow.costs) >= MinSteps || slow.count >= minOccasions
	if !repeats || 2*slow.count <= len(class) {
		return slowClass{}
	}
	return slow
}

// priceSlowCollectives prices the GPU that lost most to them. Only time in which no rank computed counts, and only
// that of the rank that waited least.
func priceSlowCollectives(j *judge) Finding {
	var worst Finding
	for _, gpu := range j.GPUs {
		var slow []slowClass
		for _, class := range j.classifyCollectives(gpu) {
			judged := j.judgeClass(class)
			if judged.cost > 0 {
				slow = append(slow, judged)
			}
		}
		lost := j.sum(gpu, func(step stepOnGPU) (ns int64) {
			for _, class := range slow {
				ns += class.costs[step.index]
			}
			return ns
		})
		if lost.cost > worst.Cost {
			worst = lost.finding(j.describeSlowClass(slices.MaxFunc(slow, compareSlowClasses)))
			worst.inOneStep = lost.steps < MinSteps
		}
	}
	return worst
}

// compareSlowClasses orders classes by their costs. The rest only breaks ties.
func compareSlowClasses(a, b slowClass) int {
	return cmp.Or(
		cmp.Compare(a.cost, b.cost),
		cmp.Compare(a.typical.Bytes, b.typical.Bytes),
		cmp.Compare(a.typical.Pattern, b.typical.Pattern),
		cmp.Compare(a.typical.Ranks, b.typical.Ranks),
	)
}

func (j *judge) describeSlowClass(class slowClass) string {
	c := class.typical
	on := j.linkOf(c)
	evidence := fmt.Sprintf(
		"A typical %s of %s among %d ranks took %s after the last rank arrived, which is a bus bandwidth of %s. "+
			"%d such collectives were slow. On a link of %s, each would take %s, including latency.",
		c.Pattern, formatAmount(float64(c.Bytes), "B"), c.Ranks, formatDuration(c.Time),
		formatAmount(1e9*c.BusBytes()/float64(c.Time), "B/s"), class.count,
		formatAmount(on.most, "B/s"), formatDuration(allowance(c, on.most)))
	if j.Peaks == nil || j.Peaks.Link == 0 {
		evidence += " This machine's link speed is not known, so PCIe 5.0 is assumed. Give the real speed with --hardware."
	}
	if c.Estimated {
		evidence += " The size is an estimate: the step's tokens times the model's hidden size."
	}
	return evidence
}

// formatAmount rounds an amount to three significant digits, with a decimal prefix before its unit.
func formatAmount(amount float64, unit string) string {
	scaled, prefix := humanize.ComputeSI(amount)
	return fmt.Sprintf("%.3g %s%s", min(scaled, 999), prefix, unit)
}
