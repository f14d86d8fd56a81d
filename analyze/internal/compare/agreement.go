package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/sketch"
)

// maxDifferences is how many of its worst differences a run lists.
const maxDifferences = 3

// Agreement counts a run's replies that were held against the baseline's: those to the quiz, and with --no-pin those to
// the trace's own prompts.
type Agreement struct {
	Compared, Agreed int64
	// Excused counts the replies that differed, and are not among Compared, since the baseline's own would as often.
	Excused int64
	// Differences has the replies that agreed least. It is empty unless the run kept its text.
	Differences []Difference
}

// Difference finds the text of a reply that did not agree.
type Difference struct {
	// Source is the id of the recorded request, and Row that of the run's row for it.
	Source, Row string
	// BaselineRow is the id of the baseline's row. It is empty if that kept no text.
	BaselineRow string

	similarity float64
}

// condemn records a sign that the run's answers are nonsense.
func (r *Run) condemn(format string, args ...any) {
	r.Nonsense = append(r.Nonsense, fmt.Sprintf(format, args...))
}

// checkAgreement finds the sides whose replies to the trace are nonsense, and says how far each agrees with the first.
// It follows [checkAnswers], and holds sides to the baseline last, so that a broken one condemns no other.
func checkAgreement(sides []*Side) {
	unpinned := slices.DeleteFunc(slices.Clone(sides), func(s *Side) bool { return !s.endsReplies() })
	for _, s := range unpinned {
		s.checkLoops("the capture", recordedReply)
		for _, other := range unpinned {
			if !s.failedOnAnotherEngine(other) {
				s.checkLoops(other.run.Name, other.partnerReply)
			}
		}
	}
	baseline := sides[0]
	if baseline.run.Replay != nil {
		checkAgainstRecorded(unpinned)
	}
	for _, s := range sides[1:] {
		s.run.Agreement = s.agreementWith(baseline, unpinned)
		if s.run.Agreement != nil {
			baseline.run.Agreement = baseline.agreementWithItself()
		}
	}
}

// checkAgainstRecorded condemns a side that agrees with the recorded replies far less often than another side does.
func checkAgainstRecorded(unpinned []*Side) {
	for _, s := range unpinned {
		for _, other := range unpinned {
			if other == s || len(s.run.Nonsense) > 0 || s.isAnotherSoundModel(other) {
				continue
			}
			calls, text := yardstick{reference: recordedReply, rivals: []source{other.partnerReply}}.measure(s)
			s.run.Nonsense = s.disagreements("the capture", calls, text)
		}
	}
}

// isAnotherSoundModel reports whether the side passed its quiz with a model of another name, and so may well differ.
func (s *Side) isAnotherSoundModel(other *Side) bool {
	return s.passedQuiz() && s.model() != other.model()
}

// disagreements returns a sentence for the calls and for the text, if far too few of them agree with a reference.
func (s *Side) disagreements(reference string, calls, text matches) []string {
	var sentences []string
	if calls.fallsShort() {
		sentences = append(sentences, fmt.Sprintf(
			"%s made the same tool calls as %s in %d of %d replies, where %d were expected",
			s.run.Name, reference, calls.agreed, calls.pairs, calls.expected))
	}
	if text.fallsShort() {
		sentences = append(sentences, fmt.Sprintf(
			"%s gave nearly the same text as %s in %d of %d replies, where %d were expected",
			s.run.Name, reference, text.agreed, text.pairs, text.expected))
	}
	return sentences
}

// agreementWith holds the side's replies to the baseline's. It returns nil if none of them show anything.
func (s *Side) agreementWith(baseline *Side, unpinned []*Side) *Agreement {
	agreement := &Agreement{}
	quiz := s.quizBeside(baseline)
	// That two failed quizzes differ means nothing by itself. If it does here, one of the two has been condemned.
	bothSound := s.run.sound() && baseline.run.sound()
	if quiz.mostlyAgreed() || s.passedQuiz() || baseline.passedQuiz() || !bothSound {
		agreement.Compared = quiz.compared
		agreement.Agreed = quiz.agreed
	}
	if s.endsReplies() && (baseline.endsReplies() || baseline.run.Replay == nil) {
		y := s.yardstickOf(baseline, unpinned)
		calls, text := y.measure(s)
		s.reportShortfalls(baseline, calls, text)
		all := calls.plus(text)
		agreement.Compared += all.expected
		agreement.Agreed += all.agreed
		agreement.Excused = all.pairs - all.expected
		agreement.Differences = s.worstDifferences(baseline, y.reference)
	}
	if agreement.Compared == 0 {
		return nil
	}
	return agreement
}

// agreementWithItself returns the baseline's own agreement, which says only that its answers were checked.
func (s *Side) agreementWithItself() *Agreement {
	var replies int64
	switch {
	case s.run.Replay == nil:
		replies = s.run.Requests - s.run.Failed
	case s.endsReplies():
		replies = int64(len(s.replies.all))
	}
	if s.run.Quiz != nil {
		replies += int64(len(s.run.Quiz.Replies))
	}
	return &Agreement{Compared: replies, Agreed: replies}
}

// yardstickOf returns what the side's replies are held to, given a baseline that is a capture or one of the unpinned.
func (s *Side) yardstickOf(baseline *Side, unpinned []*Side) yardstick {
	y := yardstick{reference: baseline.partnerReply, repeats: baseline.repeatedReply, capture: recordedReply}
	// An engine shows how steady it is only in its quiz, and a capture has none.
	quiz := baseline.run.Quiz
	if baseline.run.Replay == nil {
		y = yardstick{reference: recordedReply, rivals: []source{s.repeatedReply}}
		quiz = s.run.Quiz
	}
	for _, other := range unpinned {
		if other != s && other != baseline {
			y.rivals = append(y.rivals, other.partnerReply)
		}
	}
	hasMarks := s.run.Replay.Settings.Cache != "as-is"
	isUnsteady := quiz != nil && (quiz.Varies || hasMarks && quiz.SwayedByMarks)
	y.expectsText = !isUnsteady && !s.failedOnAnotherEngine(baseline)
	y.expectsCalls = true
	return y
}

// reportShortfalls condemns the side if its replies fall short of a sound baseline's, or warns if that proves nothing.
func (s *Side) reportShortfalls(baseline *Side, calls, text matches) {
	if len(s.run.Nonsense) > 0 || !baseline.run.sound() {
		return
	}
	shortfalls := s.disagreements(baseline.run.Name, calls, text)
	if !s.isAnotherSoundModel(baseline) {
		s.run.Nonsense = shortfalls
		shortfalls = nil
	}
	for _, shortfall := range shortfalls {
		s.run.doubts = append(s.run.doubts,
			shortfall+"; it passed the quiz and names another model, so it can still win")
	}
	if all := calls.plus(text); all.unjudged > 0 {
		s.run.doubts = append(s.run.doubts, fmt.Sprintf(
			"%d of %d replies of %s differ from those of %s, which may be by chance; "+
				"--rounds 2 would show how much an engine differs from itself",
			all.unjudged, all.pairs, s.run.Name, baseline.run.Name))
	}
}

// worstDifferences returns the replies with text that are least like the reference's, each to another request.
func (s *Side) worstDifferences(baseline *Side, reference source) []Difference {
	var differences []Difference
	listed := map[string]bool{}
	for i := range s.replies.all {
		r := &s.replies.all[i]
		theirs := reference(r)
		if r.textRow == "" || listed[r.key.source] || !sketch.Comparable(r.own, theirs) || r.own.Agrees(theirs) {
			continue
		}
		listed[r.key.source] = true
		partner, _ := baseline.replies.find(r.key)
		difference := Difference{
			Source: r.key.source, Row: r.textRow, BaselineRow: partner.textRow, similarity: r.own.Similarity(theirs),
		}
		if baseline.run.Replay == nil {
			difference.BaselineRow = r.key.source
		}
		differences = append(differences, difference)
	}
	slices.SortStableFunc(differences, func(a, b Difference) int { return cmp.Compare(a.similarity, b.similarity) })
	return slices.Clone(differences[:min(len(differences), maxDifferences)])
}
