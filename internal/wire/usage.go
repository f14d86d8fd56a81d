package wire

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/traces"
)

// ReadUsage reads one JSON usage object in any provider's convention. The input includes the cached tokens and the
// output includes the reasoning, wherever the provider counted them. What it does not report stays unknown.
func ReadUsage(usage []byte) traces.Usage {
	return readCounts(gjson.ParseBytes(usage)).usage()
}

// counts is a usage object's numbers as they were sent. Providers differ in which of them include which.
type counts struct {
	prompt, completion, total traces.Optional[int64]
	cacheRead, cacheWritten   traces.Optional[int64]
	reasoning                 traces.Optional[int64]
	// toolResults is the input that Gemini's own tools added, which its prompt count leaves out.
	toolResults traces.Optional[int64]

	// chatNames is set if the prompt was counted under the name that OpenAI's chat API gives it.
	chatNames bool
	// anthropicNames is set if the cache was counted under the names that Anthropic and Bedrock give it.
	anthropicNames bool
	// geminiNames is set if the reasoning was counted under the name that Gemini gives it.
	geminiNames bool
}

// readCounts finds the numbers of a usage object.
func readCounts(usage gjson.Result) counts {
	var c counts
	usage.ForEach(func(key, value gjson.Result) bool {
		name := plainName(key.Str)
		if value.IsObject() {
			c.readDetails(name, value)
		} else {
			c.readCount(name, value)
		}
		return true
	})
	return c
}

// plainName returns a key in lower case and without underscores, so that snake case and camel case read alike.
func plainName(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }

// readCount reads one member of the usage object itself.
func (c *counts) readCount(name string, n gjson.Result) {
	switch name {
	case "prompttokens":
		raiseCount(&c.prompt, n)
		c.chatNames = n.Num > 0
	case "inputtokens", "prompttokencount", "promptevalcount":
		raiseCount(&c.prompt, n)
	case "completiontokens", "outputtokens", "candidatestokencount", "responsetokencount", "evalcount":
		raiseCount(&c.completion, n)
	case "totaltokens", "totaltokencount":
		raiseCount(&c.total, n)
	case "cachereadinputtokens":
		raiseCount(&c.cacheRead, n)
		c.anthropicNames = c.anthropicNames || n.Type == gjson.Number
	case "cachecreationinputtokens":
		raiseCount(&c.cacheWritten, n)
		c.anthropicNames = c.anthropicNames || n.Type == gjson.Number
	case "cachedtokens", "cachereadtokens", "cachedinputtokens", "promptcachehittokens", "numcachedtokens",
		"cachedcontenttokencount", "promptevalcachedcount":
		raiseCount(&c.cacheRead, n)
	case "cachewritetokens", "cachewriteinputtokens":
		raiseCount(&c.cacheWritten, n)
	case "reasoningtokens", "reasoningoutputtokens":
		raiseCount(&c.reasoning, n)
	case "thoughtstokencount":
		raiseCount(&c.reasoning, n)
		c.geminiNames = true
	case "tooluseprompttokencount":
		raiseCount(&c.toolResults, n)
	}
}

// readDetails reads an object that breaks down the input or the output.
func (c *counts) readDetails(name string, details gjson.Result) {
	ofInput := strings.HasPrefix(name, "prompttoken") || strings.HasPrefix(name, "inputtoken")
	ofOutput := strings.HasPrefix(name, "completiontoken") || strings.HasPrefix(name, "outputtoken")
	details.ForEach(func(key, n gjson.Result) bool {
		part := strings.TrimSuffix(plainName(key.Str), "tokens")
		switch {
		case ofInput && (part == "cached" || part == "cacheread" || part == "cachedread"):
			raiseCount(&c.cacheRead, n)
		case ofInput && (part == "cachewrite" || part == "cachecreation" || part == "cachedwrite"):
			raiseCount(&c.cacheWritten, n)
		case ofOutput && (part == "reasoning" || part == "thinking"):
			raiseCount(&c.reasoning, n)
		}
		return true
	})
}

// raiseCount stores n if it is a count, and no less than the one that is there. Gateways send a count under several
// names, and leave some of them at 0.
func raiseCount(into *traces.Optional[int64], n gjson.Result) {
	const maxCount = 1 << 53 // Sums of such counts cannot overflow.
	if n.Num >= float64(into.Value) && n.Num <= maxCount {
		setCount(into, n)
	}
}

// usage returns the counts in the convention of a row.
func (c counts) usage() traces.Usage {
	usage := traces.Usage{Cached: c.cacheRead, Reasoning: c.reasoning}
	input, output := c.leftOut()
	if c.prompt.Valid || c.anthropicNames && input > 0 {
		usage.Input = traces.Some(c.prompt.Value + c.toolResults.Value + input)
	}
	// Gemini omits a count of 0, as when a reply reaches its limit while it thinks.
	if c.completion.Valid || output > 0 && (c.geminiNames || c.total.Valid) {
		usage.Output = traces.Some(c.completion.Value + output)
	}
	return usage
}

// leftOut returns the tokens that the prompt count and the completion count do not include. The total decides if it
// can, and otherwise the names do.
func (c counts) leftOut() (input, output int64) {
	input = c.likelyCacheLeftOut()
	if c.geminiNames || c.reasoning.Value > c.completion.Value {
		output = c.reasoning.Value
	}
	if c.total.Value == 0 || !c.prompt.Valid {
		return input, output
	}
	surplus := c.total.Value - c.prompt.Value - c.toolResults.Value - c.completion.Value
	read := c.cacheRead.Value
	written := c.cacheWritten.Value
	for _, cache := range []int64{input, 0, read + written, read, written} {
		for _, reasoning := range []int64{output, 0, c.reasoning.Value} {
			fits := c.cacheFits(cache) && c.reasoning.Value <= c.completion.Value+reasoning
			if fits && cache+reasoning == surplus {
				return cache, reasoning
			}
		}
	}
	// What no count explains was generated: Gemini's OpenAI route counts its thinking only in the total.
	return input, max(output, surplus-input)
}

// likelyCacheLeftOut returns the cache reads and writes that the prompt count leaves out, without the total's help.
func (c counts) likelyCacheLeftOut() int64 {
	read := c.cacheRead.Value
	written := c.cacheWritten.Value
	switch {
	case c.anthropicNames && !c.chatNames, read > c.prompt.Value:
		return read + written
	case !c.cacheFits(0):
		return written // Some versions of LiteLLM add the reads to the prompt count, and not the writes.
	default:
		return 0
	}
}

// cacheFits reports whether the prompt can hold the cache reads and writes, once leftOut is added to its count.
func (c counts) cacheFits(leftOut int64) bool {
	input := c.prompt.Value + leftOut
	if c.anthropicNames {
		return c.cacheRead.Value+c.cacheWritten.Value <= input
	}
	// Under other names, a token may be counted both as written and as read.
	return max(c.cacheRead.Value, c.cacheWritten.Value) <= input
}
