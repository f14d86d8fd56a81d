package serving

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/reprise/reprise/internal/engine"
)

func init() { register("prompt_truncated", findPromptTruncated) }

func findPromptTruncated(j *judge) *Finding {
	cut := j.cut
	if cut.Cut == 0 {
		return nil
	}
	var longestReply int64
	for _, r := range j.Run.Requests {
		longestReply = max(longestReply, r.Output)
	}
	// The margin is for the estimate of the text's tokens.
	wanted := int64(1) << bits.Len64(uint64(cut.Longest*5/4+longestReply))
	f := &Finding{
		Title: "The engine cuts prompts without an error",
		Evidence: fmt.Sprintf("The engine counted at most %d tokens in %d of %d prompts, "+
			"although their text has up to about %d tokens. The model never saw about %.0f%% of that text, "+
			"so those requests look faster than they should.",
			cut.Ceiling, cut.Cut, cut.Counted, cut.Longest, percentOf(cut.Implied-cut.Kept, cut.Implied)),
		GainOf:  NoMeasure,
		Weight:  spoilsReplies + 1,
		Changes: j.changes("prompt_truncated", engine.Need{Current: valueOf(j.Setup.ContextTokens), Wanted: wanted}),
	}
	otherwise := fmt.Sprintf("Lengthen the engine's context to %d tokens, or send shorter prompts.", wanted)
	f.Advice = strings.TrimSpace(adviseChanges(f.Changes, otherwise) + " " + j.advice("prompt_truncated", ""))
	return f
}
