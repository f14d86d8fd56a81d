package importer

import (
	"time"

	"github.com/reprise/reprise/traces"
)

// setLastToken places a row's last token by its first, its output and the time per token, if all of them are known.
func setLastToken(row *traces.Row, tpot traces.Optional[time.Duration]) {
	decode := float64(tpot.Value) * float64(row.Reply.Usage.Output.Value-1)
	if row.Time.FirstToken.Valid && decode > 0 && decode < float64(maxDuration) {
		row.Time.LastToken = traces.Some(row.Time.FirstToken.Value + time.Duration(decode))
	}
}

// setChunks gives a row the arrivals of its chunks, of which there must be some. It ends no sooner than the last.
func setChunks(row *traces.Row, chunks []time.Duration) {
	row.Request.Stream = true
	row.Time.Chunks = chunks
	row.Time.FirstToken = traces.Some(chunks[0])
	row.Time.End = traces.Some(max(row.Time.End.Value, chunks[len(chunks)-1]))
}

// setStreamTimes gives a row that has its end and its counts the time of its first token. The end of a stream stands
// for its last token, unless reasoning may have gone on unseen before the first.
func setStreamTimes(row *traces.Row, first traces.Optional[time.Duration]) {
	if !first.Valid || first.Value == 0 || row.Time.End.Valid && first.Value > row.Time.End.Value {
		return
	}
	row.Request.Stream = true
	row.Time.FirstToken = first
	if usage := row.Reply.Usage; usage.Output.Valid && !usage.OutputEstimated && usage.Reasoning.Value == 0 {
		row.Time.LastToken = row.Time.End
	}
}

// chunksFrom returns the arrivals of a reply's chunks, given the first and the gaps between them.
func chunksFrom(first time.Duration, gaps []time.Duration) []time.Duration {
	chunks := append(make([]time.Duration, 0, len(gaps)+1), first)
	for _, gap := range gaps {
		chunks = append(chunks, min(chunks[len(chunks)-1]+gap, maxDuration))
	}
	return chunks
}
