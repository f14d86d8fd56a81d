package compare

import "github.com/reprise/reprise/traces"

// maxSampledGaps is how many chunk gaps are kept of each request. That is enough to tell how the percentiles of all
// the gaps vary.
const maxSampledGaps = 16

// ChunkDigest is what a comparison needs of a row's chunk times, beyond their outline.
type ChunkDigest struct {
	gaps gapSample
	// burstGaps counts the gaps within a burst.
	burstGaps int32
}

// DigestChunks returns the digest of a row that has its chunk times.
func DigestChunks(row *traces.Row) ChunkDigest {
	digest := ChunkDigest{gaps: sampleGaps(row)}
	chunks := row.Time.Chunks
	limit := row.Time.BurstGap()
	for i := 1; i < len(chunks); i++ {
		if chunks[i]-chunks[i-1] < limit {
			digest.burstGaps++
		}
	}
	return digest
}

// gapSample is some of the nanoseconds between a reply's chunks.
type gapSample struct {
	count  int32
	values [maxSampledGaps]float32
}

func (s *gapSample) all() []float32 { return s.values[:s.count] }

// sampleGaps divides a reply's chunk gaps into equal stretches, and returns the middle gap of each.
func sampleGaps(row *traces.Row) gapSample {
	chunks := row.Time.Chunks
	gaps := len(chunks) - 1
	if gaps < 1 || row.Reply.Choices > 1 || row.Time.SlowClient || row.Time.Buffered() {
		return gapSample{}
	}
	count := min(gaps, maxSampledGaps)
	sample := gapSample{count: int32(count)}
	for i := range count {
		middle := (2*i + 1) * gaps / (2 * count)
		sample.values[i] = float32(chunks[middle+1] - chunks[middle])
	}
	return sample
}
