package export

import (
	"encoding/csv"
	"io"
	"strconv"

	"github.com/reprise/reprise/analyze"
)

// SessionsCSV writes a line for each session. Times are in milliseconds, and what is not known is empty.
func SessionsCSV(w io.Writer, sessions []analyze.Session) error {
	lines := [][]string{sessionHeader}
	for i := range sessions {
		lines = append(lines, sessionLine(&sessions[i]))
	}
	return csv.NewWriter(w).WriteAll(lines)
}

var sessionHeader = []string{
	"session", "round", "offset_ms", "duration_ms",
	"model_ms", "queue_ms", "tools_or_thinking_ms",
	"turns", "failed", "sub_agents",
	"input_tokens", "output_tokens", "cached_tokens",
	"cache_hit_share", "ideal_reuse_share", "estimated", "simulated", "predicted",
}

// sessionLine returns the cells of a session, laid out as sessionHeader is.
func sessionLine(s *analyze.Session) []string {
	round := ""
	if s.Round > 0 {
		round = countCell(&s.Round)
	}
	return []string{
		textCell(s.Name), round, millisecondsCell(s.Offset), millisecondsCell(s.Duration),
		millisecondsCell(s.Model), millisecondsCell(s.Queue), millisecondsCell(s.ToolsOrThinking),
		countCell(&s.Turns), countCell(&s.Failed), countCell(&s.SubAgents),
		countCell(s.InputTokens), countCell(s.OutputTokens), countCell(s.CachedTokens),
		numberCell(s.CacheHitShare), numberCell(s.IdealReuseShare),
		strconv.FormatBool(s.Estimated), strconv.FormatBool(s.Simulated), strconv.FormatBool(s.Predicted),
	}
}
