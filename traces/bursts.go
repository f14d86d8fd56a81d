package traces

import "time"

// maxBurstGap is less than a step of any engine that serves a real model.
const maxBurstGap = 500 * time.Microsecond

// BurstGap returns the gap under which two of the reply's chunks count as having arrived at once. It is half a
// millisecond, or 4% of the reply's time for each chunk if that is less, since a toy model can really be so fast.
func (t *Timing) BurstGap() time.Duration {
	if len(t.Chunks) == 0 {
		return 0
	}
	perChunk := t.Chunks[len(t.Chunks)-1] / time.Duration(len(t.Chunks))
	return min(maxBurstGap, perChunk/25)
}

// FirstBurst counts the chunks that arrived at once with the first, which is among them. They were generated before it
// arrived. A burst goes on over a longer gap or two, as when the sender lost the CPU for a moment, while at least
// three quarters of its gaps are short.
func (t *Timing) FirstBurst() int {
	limit := t.BurstGap()
	burst := min(1, len(t.Chunks))
	short := 0
	for i := 1; i < len(t.Chunks); i++ {
		// The chunks up to here would have been generated over this time, at the reply's mean pace.
		generating := t.Chunks[len(t.Chunks)-1] / time.Duration(len(t.Chunks)) * time.Duration(i)
		if t.Chunks[i]-t.Chunks[0] > max(generating/4, 4*limit) {
			break
		}
		if t.Chunks[i]-t.Chunks[i-1] >= limit {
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
	return len(t.Chunks) > 1 && 4*(t.FirstBurst()-1) > len(t.Chunks)-1
}
