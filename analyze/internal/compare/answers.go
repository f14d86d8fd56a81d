package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/reprise/reprise/traces"
)

// Answers counts a run's successful replies by their kind.
type Answers struct {
	Own map[traces.Answer]int64
	// Source counts the recorded replies to the same requests. It is empty if they are not known.
	Source map[traces.Answer]int64
	// Faults has a sentence for each way in which the answers are unsound. It is empty, and not nil, without any.
	Faults []string
}

// faults returns the ways in which the run's answers are unsound.
func (r *Run) faults() []string {
	if r.Answers == nil {
		return r.Nonsense
	}
	return slices.Concat(r.Nonsense, r.Answers.Faults)
}

// sound reports whether nothing is known to be wrong with the run's answers.
func (r *Run) sound() bool {
	return len(r.faults()) == 0
}

// answerKind is a kind of answer that tells a sound engine from a broken one.
type answerKind struct {
	answer traces.Answer
	// good is set if a sound engine gives more of them, and not fewer.
	good bool
	// plural names them in a message.
	plural string
}

var answerKinds = []answerKind{
	{answer: traces.AnswerToolCall, good: true, plural: "valid tool calls"},
	{answer: traces.AnswerSchemaValid, good: true, plural: "replies that fit their schema"},
	{answer: traces.AnswerInvalidToolCall, plural: "invalid tool calls"},
	{answer: traces.AnswerEmpty, plural: "empty replies"},
	{answer: traces.AnswerCutOff, plural: "replies that were cut off"},
}

// answerCode stands for a kind of answer within one side. 0 stands for none.
type answerCode int32

// answerCodes numbers kinds of answer. The zero value has none.
type answerCodes struct {
	// kinds has the one with the code 1 first.
	kinds []traces.Answer
	codes map[traces.Answer]answerCode
}

func (c *answerCodes) code(kind traces.Answer) answerCode {
	if kind == "" || c.codes[kind] != 0 {
		return c.codes[kind]
	}
	if c.codes == nil {
		c.codes = map[traces.Answer]answerCode{}
	}
	c.kinds = append(c.kinds, kind)
	c.codes[kind] = answerCode(len(c.kinds))
	return c.codes[kind]
}

// kind returns what a code other than 0 stands for.
func (c *answerCodes) kind(code answerCode) traces.Answer { return c.kinds[code-1] }

// answerPair is a side's answer to a request, and the answer that it is held against.
type answerPair struct {
	own, reference traces.Answer
}

// checkAnswers judges the quizzes. It then holds each side's kinds of answer to those of the recorded replies or, where
// those are not known, to those of the other sides that may be sound.
func checkAnswers(sides []*Side) {
	checkQuizzes(sides)
	references := slices.DeleteFunc(slices.Clone(sides), func(s *Side) bool { return len(s.run.Nonsense) > 0 })
	for _, s := range sides {
		answers, recorded := s.countAnswers()
		if len(answers.Own) == 0 {
			continue
		}
		s.run.Answers = answers
		if len(recorded) > 0 {
			answers.Faults = append(answers.Faults, findFaults(s.run.Name, "the capture", recorded)...)
			continue
		}
		for _, other := range references {
			answers.Faults = append(answers.Faults, findFaults(s.run.Name, other.run.Name, s.answersBeside(other))...)
		}
	}
}

// countAnswers counts the side's answers, and pairs each with the recorded one where that is known.
func (s *Side) countAnswers() (*Answers, []answerPair) {
	answers := &Answers{Own: map[traces.Answer]int64{}, Source: map[traces.Answer]int64{}, Faults: []string{}}
	var recorded []answerPair
	for i := range s.requests {
		r := &s.requests[i]
		if r.answer == 0 {
			continue
		}
		own := s.answers.kind(r.answer)
		answers.Own[own]++
		if r.sourceAnswer != 0 {
			source := s.answers.kind(r.sourceAnswer)
			answers.Source[source]++
			recorded = append(recorded, answerPair{own: own, reference: source})
		}
	}
	return answers, recorded
}

// answersBeside pairs the side's answers with those of another, where both are known.
func (s *Side) answersBeside(other *Side) []answerPair {
	var pairs []answerPair
	for p := range s.pairsWith(other) {
		if p.own.answer != 0 && p.other.answer != 0 {
			own := s.answers.kind(p.own.answer)
			pairs = append(pairs, answerPair{own: own, reference: other.answers.kind(p.other.answer)})
		}
	}
	return pairs
}

// findFaults returns a sentence for each kind of answer in which a run did worse than its reference.
func findFaults(name, reference string, pairs []answerPair) []string {
	var faults []string
	for _, kind := range answerKinds {
		counts := kind.count(pairs)
		if kind.isFault(counts) {
			faults = append(faults, fmt.Sprintf("%s gave %d %s in %d requests, while %s gave %d",
				name, counts.own, kind.plural, counts.pairs, reference, counts.reference))
		}
	}
	return faults
}

// answerCounts says how often one kind of answer occurs in some pairs.
type answerCounts struct {
	pairs          int
	own, reference int
	// discordant counts the pairs in which just one of the two is of that kind.
	discordant int
}

func (k answerKind) count(pairs []answerPair) answerCounts {
	counts := answerCounts{pairs: len(pairs)}
	for _, p := range pairs {
		inOwn := p.own == k.answer
		inReference := p.reference == k.answer
		if inOwn {
			counts.own++
		}
		if inReference {
			counts.reference++
		}
		if inOwn != inReference {
			counts.discordant++
		}
	}
	return counts
}

// isFault reports whether the counts show a broken engine. Sampling changes some answers either way, so it asks for
// a net change that is beyond chance by McNemar's test, and that is large enough to matter: a tenth of the good
// answers, or a twentieth of all for a bad kind. Two are enough if no good answer is left, or if all have turned bad.
func (k answerKind) isFault(counts answerCounts) bool {
	worse := counts.own - counts.reference
	tolerated := float64(counts.pairs) / 20
	if k.good {
		worse = counts.reference - counts.own
		tolerated = float64(counts.reference) / 10
	}
	if worse > 1 && (counts.own == 0 || worse == counts.pairs) {
		return true
	}
	byChance := 2 * math.Sqrt(float64(counts.discordant))
	return float64(worse) > max(tolerated, byChance)
}
