package sketch

// These are the similarities from which on two replies agree. A short reply needs more, since it is mostly the frame
// around the few words that matter.
const (
	minSimilarity      = 0.2
	minShortSimilarity = 0.5
	shortWords         = 8
)

// Comparable reports whether two sketches, either of which may be nil, were made with the same key.
func Comparable(a, b *Sketch) bool {
	return a != nil && b != nil && a.scope == b.scope
}

// Agrees reports whether two comparable sketches have the same calls, and much the same words.
func (s *Sketch) Agrees(other *Sketch) bool {
	if max(len(s.words), len(other.words)) <= shortWords {
		return s.Similarity(other) >= minShortSimilarity
	}
	return s.Similarity(other) >= minSimilarity
}

// Similarity returns the share of their pairs of neighbouring words that two comparable sketches have in common, which
// is the ROUGE-2 F1 score. It is 0 if their calls differ.
func (s *Sketch) Similarity(other *Sketch) float64 {
	if s.calls != other.calls {
		return 0
	}
	return overlap(pairsOf(s.wordsBeside(other)), pairsOf(other.wordsBeside(s)))
}

// wordsBeside returns the sketch's words, but for those that another reply had no room for within its limit.
func (s *Sketch) wordsBeside(other *Sketch) []uint16 {
	if other.cut && len(other.words) > 0 {
		return s.words[:min(len(s.words), len(other.words))]
	}
	return s.words
}

// pairsOf returns each word together with the one before it. The first word follows a zero.
func pairsOf(words []uint16) [][2]uint16 {
	pairs := make([][2]uint16, len(words))
	var previous uint16
	for i, word := range words {
		pairs[i] = [2]uint16{previous, word}
		previous = word
	}
	return pairs
}

// OpensLike reports whether two comparable sketches have the same first word.
func (s *Sketch) OpensLike(other *Sketch) bool {
	return len(s.words) > 0 && len(other.words) > 0 && s.words[0] == other.words[0]
}

// SharedWords returns the share of their words that two comparable sketches have in common, in any order.
func (s *Sketch) SharedWords(other *Sketch) float64 {
	return overlap(s.wordsBeside(other), other.wordsBeside(s))
}

// overlap returns the share of the items of two lists that have a match in the other. It is 1 if both are empty.
func overlap[T comparable](a, b []T) float64 {
	if len(a)+len(b) == 0 {
		return 1
	}
	unmatched := make(map[T]int, len(a))
	for _, item := range a {
		unmatched[item]++
	}
	shared := 0
	for _, item := range b {
		if unmatched[item] > 0 {
			unmatched[item]--
			shared++
		}
	}
	return 2 * float64(shared) / float64(len(a)+len(b))
}
