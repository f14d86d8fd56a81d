package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/percentile"
)

const (
	// TokenTolerance is the largest [TokenGap.Share] that is still equal work.
	TokenTolerance = 0.02
	// maxTemplateOffset is the most tokens by which two chat templates are taken to differ.
	maxTemplateOffset = 128
)

// TokenGap compares one kind of token count request by request, so that differences in both directions cannot
// cancel. The zero value is empty.
type TokenGap struct {
	// own and baseline are the totals of the two sides, and apart sums the absolute differences.
	own, baseline, apart int64
}

// Add takes the two counts of one request. It overlooks slack tokens of their difference.
func (g *TokenGap) Add(own, baseline, slack int64) {
	g.own += own
	g.baseline += baseline
	g.apart += max(0, abs(own-baseline)-slack)
}

// Share returns the summed differences as a share of the baseline's total.
func (g *TokenGap) Share() float64 {
	return float64(g.apart) / float64(max(1, g.baseline))
}

func abs(n int64) int64 {
	return max(n, -n)
}

// extraInput returns how many more input tokens the own request had, apart from the salts.
func (p pair) extraInput() int64 {
	return p.own.unsaltedInput() - p.other.unsaltedInput()
}

// longerInput returns the larger of the two input counts.
func (p pair) longerInput() int64 {
	return max(p.own.input, p.other.input)
}

// templateOffset estimates the tokens that the own side's chat template adds beyond the other's, from one or more
// pairs. It is the median difference over the shortest quarter of the prompts, which an engine is least likely to
// cut. It returns 0 for a difference that no template explains.
func templateOffset(pairs []pair) int64 {
	ownVary := slices.ContainsFunc(pairs, func(p pair) bool { return p.own.input != pairs[0].own.input })
	othersVary := slices.ContainsFunc(pairs, func(p pair) bool { return p.other.input != pairs[0].other.input })
	if ownVary != othersVary {
		// Prompts that all came to one length on only one side were cut to it, or made to have it.
		return 0
	}
	byLength := slices.Clone(pairs)
	slices.SortStableFunc(byLength, func(a, b pair) int { return cmp.Compare(a.longerInput(), b.longerInput()) })
	quarter := (len(pairs) + 3) / 4
	var extras []int64
	for _, p := range byLength[:quarter] {
		extras = append(extras, p.extraInput())
	}
	offset := percentile.Of(extras, 50)
	if abs(offset) > maxTemplateOffset {
		return 0
	}
	return offset
}

func (c *workCheck) checkInput(pairs []pair) {
	offset := c.own.run.TemplateOffset
	var gap TokenGap
	for _, p := range pairs {
		// A salt also changes how the word after it is split.
		slack := abs(p.own.salt - p.other.salt)
		gap.Add(p.own.unsaltedInput()-offset, p.other.unsaltedInput(), slack)
	}
	if gap.Share() > TokenTolerance {
		c.differf("input tokens differ by %s, after allowing for a template offset of %d tokens",
			c.describe(gap), offset)
	}
}

// checkTruncation looks for single prompts that are much shorter on one side, which the totals may hide.
func (c *workCheck) checkTruncation(pairs []pair) {
	ownShorter := 0
	baselineShorter := 0
	for _, p := range pairs {
		extra := p.extraInput() - c.own.run.TemplateOffset
		limit := maxTemplateOffset + p.longerInput()/4
		if extra < -limit {
			ownShorter++
		} else if extra > limit {
			baselineShorter++
		}
	}
	const format = "%d of %d prompts were over a quarter shorter on %s, " +
		"which may have truncated them to fit its context"
	if ownShorter > 0 {
		c.differf(format, ownShorter, len(pairs), c.own.run.Name)
	}
	if baselineShorter > 0 {
		c.differf(format, baselineShorter, len(pairs), c.baseline.run.Name)
	}
}

func (c *workCheck) checkOutput(pairs []pair) {
	var gap TokenGap
	for _, p := range pairs {
		gap.Add(p.own.output, p.other.output, 0)
	}
	if gap.Share() <= TokenTolerance {
		return
	}
	c.own.differ(c.reachOfReplyLengths(), "output tokens differ by "+c.describe(gap))
}

// reachOfReplyLengths returns the measures that replies of unequal lengths invalidate.
func (c *workCheck) reachOfReplyLengths() scope {
	if c.own.overlapped || c.baseline.overlapped {
		// Longer replies then also keep the engine busier for every other request.
		return allMeasures
	}
	return replyLengthMeasures
}

func (c *workCheck) describe(gap TokenGap) string {
	return fmt.Sprintf("%.1f%% request by request (%s %d, %s %d)",
		100*gap.Share(), c.own.run.Name, gap.own, c.baseline.run.Name, gap.baseline)
}
