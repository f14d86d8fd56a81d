package compare

import (
	"fmt"
	"math"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

// streaming is how much a metric trusts the times of chunks.
type streaming uint8

const (
	// anyStream is for a metric that means the same however the chunks arrived.
	anyStream streaming = iota
	// unbuffered is for one that goes by the first chunk and the last.
	unbuffered
	// chunkByChunk is for one that goes by each chunk.
	chunkByChunk
)

const (
	// mergedTokens is the tokens in a chunk from which on something has joined them. Speculation gives fewer.
	mergedTokens = 6
	// maxHeldShare is the share of a reply that may come with its first chunk.
	maxHeldShare = 0.25
	// maxBufferedShare is the share of a run's streams that may have been buffered.
	maxBufferedShare = 0.1
	// maxBurstShare is the share of the gaps that may lie within bursts.
	maxBurstShare = 0.25
)

// streams describes how the chunks of a side's replies arrived.
type streams struct {
	// heldShares has, for each stream, the share of its later tokens that came with the first.
	heldShares []float64
	// gaps counts the gaps between chunks, and burstGaps those within a burst.
	gaps, burstGaps int
}

func (s *streams) add(row *traces.Row, digest ChunkDigest) {
	stream := row.Time.Stream()
	tokens := row.Reply.Usage.Output.Value
	if !row.Succeeded() || row.Time.SlowClient || row.Reply.Choices > 1 || stream.Chunks < 2 {
		return
	}
	burst := float64(stream.FirstBurst)
	held := (burst - 1) / float64(stream.Chunks-1)
	if perChunk := float64(tokens) / float64(stream.Chunks); perChunk >= mergedTokens && !row.Reply.TokensHidden {
		held = (burst*perChunk - 1) / float64(tokens-1)
	}
	s.heldShares = append(s.heldShares, held)
	s.gaps += stream.Chunks - 1
	s.burstGaps += int(digest.burstGaps)
}

// bursts is what is kept of a side's [streams].
type bursts struct {
	// spoils is the least trust in chunks that the side does not deserve. It is anyStream if it deserves all.
	spoils streaming
	// doubt is the logarithm of the factor by which the side's TPOT may be too low all the same.
	doubt float64
	// cause says what was seen, as a clause about the side. It is empty if nothing is spoiled.
	cause string
}

func (s *streams) judge() bursts {
	buffered := 0
	for _, held := range s.heldShares {
		if held > maxHeldShare {
			buffered++
		}
	}
	if float64(buffered) > maxBufferedShare*float64(len(s.heldShares)) {
		cause := fmt.Sprintf("%d of its %d streams came in a burst, as through a gateway that buffers them",
			buffered, len(s.heldShares))
		return bursts{spoils: unbuffered, cause: cause}
	}
	b := bursts{doubt: -math.Log1p(-percentile.Of(s.heldShares, 50))}
	if float64(s.burstGaps) > maxBurstShare*float64(s.gaps) {
		b.spoils = chunkByChunk
		b.cause = fmt.Sprintf("%.0f%% of its chunks came at once with the one before",
			100*float64(s.burstGaps)/float64(s.gaps))
	}
	return b
}

// spoil reports whether the bursts leave a metric without meaning.
func (b bursts) spoil(m *metric) bool {
	return b.spoils != anyStream && m.needsStream >= b.spoils
}

// checkHeldBack finds the sides whose streams were held back and then sent briskly, with gaps too long for a burst.
// Such a side seems to decode ten times faster than another, and has lost most of that time before its first token.
func checkHeldBack(sides []*Side) {
	waits := make([]float64, len(sides))
	decodes := make([]float64, len(sides))
	for i, s := range sides {
		waits[i], decodes[i] = s.medianPhases()
	}
	for i, s := range sides {
		for j, other := range sides {
			seemsFaster := decodes[i] > 0 && 10*decodes[i] < decodes[j]
			if seemsFaster && waits[i]-waits[j] > decodes[j]/2 && s.run.bursts.spoils != unbuffered {
				s.run.bursts.spoils = unbuffered
				s.run.bursts.cause = fmt.Sprintf(
					"its streams began about when those of %s ended, and then came in a burst", other.run.Name)
			}
		}
	}
}

// medianPhases returns the median TTFT and the median time of decoding, in nanoseconds, of the requests with a TPOT.
func (s *Side) medianPhases() (wait, decode float64) {
	var waits, decodes []float64
	for i := range s.requests {
		r := &s.requests[i]
		if r.succeeded && !math.IsNaN(r.tpot) {
			waits = append(waits, r.ttft)
			decodes = append(decodes, r.tpot*float64(r.output-1))
		}
	}
	return percentile.Of(waits, 50), percentile.Of(decodes, 50)
}

// Buffering says which of the run's figures do not measure generation and why, or returns "" if all do.
func (r *Run) Buffering() string {
	switch r.bursts.spoils {
	case unbuffered:
		return fmt.Sprintf("the TPOT and chunk gaps of %s do not measure generation: %s", r.Name, r.bursts.cause)
	case chunkByChunk:
		return fmt.Sprintf("the chunk gaps of %s do not measure generation: %s", r.Name, r.bursts.cause)
	default:
		return ""
	}
}
