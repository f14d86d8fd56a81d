package traces

import "time"

// maxBurstGap is less than a step of any engine that serves a real model.
const maxBurstGap = 500 * time.Microsecond

// Stream is the outline of a reply's chunks, which is all that its metrics need of them. It is zero without chunks.
type Stream struct {
	// Chunks counts the chunks, and FirstBurst is [Timing.FirstBurst].
	Chunks, FirstBurst int
	// First and Last are the arrivals of the first chunk and of the last.
	First, Last time.Duration
}

// Stream returns the outline of the reply's chunks. A row of a [Scan] has it, although it lacks their times.
func (t *Timing) Stream() Stream {
	if len(t.Chunks) == 0 {
		return t.scanned
	}
	stream := Stream{Chunks: len(t.Chunks), First: t.Chunks[0], Last: t.Chunks[len(t.Chunks)-1]}
	stream.FirstBurst = firstBurst(t.Chunks, stream)
	return stream
}

// perChunk returns the reply's time for each of its chunks, of which it must have some.
func (s Stream) perChunk() time.Duration { return s.Last / time.Duration(s.Chunks) }

// burstGap is [Timing.BurstGap].
func (s Stream) burstGap() time.Duration {
	if s.Chunks == 0 {
		return 0
	}
	return min(maxBurstGap, s.perChunk()/25)
}

// BurstGap returns the gap under which two of the reply's chunks count as having arrived at once. It is half a
// millisecond, or 4% of the reply's time for each chunk if that is less, since a toy model can really be so fast.
func (t *Timing) BurstGap() time.Duration { return t.Stream().burstGap() }

// FirstBurst counts the chunks that arrived at once with the first, which is among them. They were generated before it
// arrived. A burst goes on over a longer gap or two, as when the sender lost the CPU for a moment, while at least
// three quarters of its gaps are short.
func (t *Timing) FirstBurst() int { return t.Stream().FirstBurst }

// firstBurst is [Timing.FirstBurst] for one or more chunks, with the rest of their outline.
func firstBurst(chunks []time.Duration, stream Stream) int {
	limit := stream.burstGap()
	burst := 1
	short := 0
	for i := 1; i < len(chunks); i++ {
		// The chunks up to here would have been generated over this time, at the reply's mean pace.
		generating := stream.perChunk() * time.Duration(i)
		if chunks[i]-chunks[0] > max(generating/4, 4*limit) {
			break
		}
		if chunks[i]-chunks[i-1] >= limit {
			continue
		}
		short++
		if 4*short >= 3*i {
			burst = i + 1
		}
	}
	return burst
}

// Buffered reports whether over a quarter of the reply's later chunks arrived at once with its first. Something then
// held the stream back, and the times of its chunks do not show how fast they were generated.
func (t *Timing) Buffered() bool {
	stream := t.Stream()
	return stream.Chunks > 1 && 4*(stream.FirstBurst-1) > stream.Chunks-1
}
