package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

// loggedCounts is a request's token counts as a log has them, in fields of their own.
type loggedCounts struct {
	input, output, total traces.Optional[int64]
	// cached is under a name that is counted within the input. cacheRead and cacheWrite are under Anthropic's names.
	cached, cacheRead, cacheWrite traces.Optional[int64]
	reasoning                     traces.Optional[int64]
	// isPrompt is set if the input is under OpenAI's name, which includes the cache whatever that is called.
	isPrompt bool
}

// usage returns the counts in the convention of a row. It reads them as it would a provider's usage object.
func (c loggedCounts) usage() traces.Usage {
	addsUp := !c.total.Valid || c.total.Value == c.input.Value+c.output.Value
	if addsUp && !c.cacheRead.Valid && !c.cacheWrite.Valid && c.reasoning.Value <= c.output.Value {
		return traces.Usage{Input: c.input, Output: c.output, Cached: c.cached, Reasoning: c.reasoning}
	}
	inputName := "input_tokens"
	if c.isPrompt {
		inputName = "prompt_tokens"
	}
	object := []byte("{")
	add := func(name string, n traces.Optional[int64]) {
		if n.Valid {
			object = fmt.Appendf(object, "%q:%d,", name, n.Value)
		}
	}
	add(inputName, c.input)
	add("output_tokens", c.output)
	add("total_tokens", c.total)
	add("cached_tokens", c.cached)
	add("cache_read_input_tokens", c.cacheRead)
	add("cache_creation_input_tokens", c.cacheWrite)
	add("reasoning_tokens", c.reasoning)
	object[len(object)-1] = '}'
	return wire.ReadUsage(object)
}

// orUsage returns the counts of a, and those of b that a lacks.
func orUsage(a, b traces.Usage) traces.Usage {
	if !a.Input.Valid {
		a.Input = b.Input
		a.InputEstimated = b.InputEstimated
	}
	if !a.Output.Valid {
		a.Output = b.Output
		a.OutputEstimated = b.OutputEstimated
	}
	a.Cached = cmp.Or(a.Cached, b.Cached)
	a.Reasoning = cmp.Or(a.Reasoning, b.Reasoning)
	return a
}

// readUsage reads the usage object under a key.
func (o *object) readUsage(name string) traces.Usage { return o.child(name).usage() }

// usage reads the object as a usage object, in any provider's convention. Its counts may have become strings, or have
// the names that a table's do.
func (o *object) usage() traces.Usage {
	var counts rawjson.Object
	for member := range o.raw.Members() {
		plain := o.file.keys.plain(member.Name)
		isInput := slices.Contains(meanings[inputRole].names, plain)
		isOutput := slices.Contains(meanings[outputRole].names, plain)
		if !member.Value.IsObject() && (isInput || isOutput || strings.HasSuffix(plain, "tokens")) {
			n := o.count(member.Name)
			if !n.Valid {
				continue
			}
			member.Value = rawjson.Number(n.Value)
		}
		switch {
		case isInput && plain != "prompttokens":
			member.Name = "input_tokens"
		case isOutput:
			member.Name = "output_tokens"
		}
		counts = append(counts, member)
	}
	return wire.ReadUsage(counts.Value())
}
