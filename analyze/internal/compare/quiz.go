package compare

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/sketch"
	"github.com/reprise/reprise/traces"
)

// minQuizLead is the share of the questions by which a run that passed must lead one that did not, to show it broken.
const minQuizLead = 1.0 / 3

// checkQuizzes finds the sides whose quizzes show nonsense. A side that passed is sound. One that did not may serve a
// model for tests or for one narrow task, so it takes another side to show that it is broken.
func checkQuizzes(sides []*Side) {
	quizzed := slices.DeleteFunc(slices.Clone(sides), func(s *Side) bool { return s.run.Quiz == nil })
	switch {
	case slices.ContainsFunc(quizzed, (*Side).passedQuiz):
		checkAgainstBest(quizzed)
	case len(quizzed) > 1:
		checkMonotony(quizzed)
		checkLikeness(slices.DeleteFunc(quizzed, func(s *Side) bool { return len(s.run.Nonsense) > 0 }))
	case len(quizzed) == 1 && len(sides) > 1:
		quizzed[0].checkAlone()
	}
}

func (s *Side) passedQuiz() bool { return s.run.Quiz != nil && s.run.Quiz.Passed() }

func shareRight(quiz *traces.Quiz) float64 {
	return float64(quiz.Right()) / float64(len(quiz.Replies))
}

// score says how a quizzed side did, as the start of a sentence.
func (s *Side) score() string {
	quiz := s.run.Quiz
	return fmt.Sprintf("%s got %d of %d simple questions right", s.run.Name, quiz.Right(), len(quiz.Replies))
}

// checkAgainstBest holds each side that did not pass to the best one.
func checkAgainstBest(quizzed []*Side) {
	best := quizzed[0].run
	for _, s := range quizzed {
		if shareRight(s.run.Quiz) > shareRight(best.Quiz) {
			best = s.run
		}
	}
	for _, s := range quizzed {
		if !s.passedQuiz() && shareRight(best.Quiz)-shareRight(s.run.Quiz) > minQuizLead {
			s.run.condemn("%s, while %s got %d of %d", s.score(), best.Name, best.Quiz.Right(), len(best.Quiz.Replies))
		}
	}
}

// monotony is a way of answering that no model in working order has.
type monotony struct {
	// shownBy reports whether a reply to a quiz is of that kind.
	shownBy func(quiz *traces.Quiz, reply traces.QuizReply) bool
	// description is a format for how many replies were.
	description string
}

var monotonies = []monotony{
	{shownBy: isLoop, description: "said a few words over and over in reply to %d simple questions"},
	{shownBy: isStockReply, description: "gave the same reply to %d simple questions"},
}

func isLoop(_ *traces.Quiz, reply traces.QuizReply) bool {
	made := sketch.Parse(reply.Sketch)
	return made != nil && made.Loops
}

// isStockReply reports whether the same reply was given to another question.
func isStockReply(quiz *traces.Quiz, reply traces.QuizReply) bool {
	return slices.ContainsFunc(quiz.Replies, func(other traces.QuizReply) bool {
		return other.Question != reply.Question && other.Sketch == reply.Sketch
	})
}

func (m monotony) count(quiz *traces.Quiz) int {
	count := 0
	for _, reply := range quiz.Replies {
		if m.shownBy(quiz, reply) {
			count++
		}
	}
	return count
}

// checkMonotony condemns a side if three quarters of its replies are monotonous, and at most a quarter of another's.
func checkMonotony(failed []*Side) {
	for _, m := range monotonies {
		for _, s := range failed {
			count := m.count(s.run.Quiz)
			if len(s.run.Nonsense) > 0 || 4*count < 3*len(s.run.Quiz.Replies) {
				continue
			}
			i := slices.IndexFunc(failed, func(other *Side) bool {
				isVaried := 4*m.count(other.run.Quiz) <= len(other.run.Quiz.Replies)
				return isVaried && len(other.run.Nonsense) == 0 && !s.mayBeCopyOf(other)
			})
			if i >= 0 {
				s.run.condemn("%s "+m.description+", unlike %s", s.run.Name, count, failed[i].run.Name)
			}
		}
	}
}

// mayBeCopyOf reports whether two sides that did not pass may serve the same model. On another engine, a model of
// random weights says something else if the chat template differs, and after its first word if the penalties do.
func (s *Side) mayBeCopyOf(other *Side) bool {
	beside := s.quizBeside(other)
	mostlyOpenAlike := 2*beside.openedAlike >= beside.compared
	return beside.mostlyAgreed() || s.failedOnAnotherEngine(other) && (beside.promptsDiffer || mostlyOpenAlike)
}

// failedOnAnotherEngine reports whether two sides both failed their quizzes, on two kinds of real engine.
func (s *Side) failedOnAnotherEngine(other *Side) bool {
	failedForReal := func(s *Side) bool { return s.run.Quiz != nil && !s.passedQuiz() && !s.replies.simulated }
	return failedForReal(s) && failedForReal(other) && s.run.Engine.Name != other.run.Engine.Name
}

// checkLikeness holds sides that did not pass to one another, since copies of one model give the same replies. A side
// is condemned if the first contradicts it, or if some side does and none bears it out.
func checkLikeness(failed []*Side) {
	for _, s := range failed {
		i := slices.IndexFunc(failed, s.isContradictedBy)
		isBorneOut := slices.ContainsFunc(failed, func(other *Side) bool {
			return other != s && s.quizBeside(other).mostlyAgreed()
		})
		if i == 0 || i > 0 && !isBorneOut {
			s.run.condemn("%s and did not reply as %s did", s.score(), failed[i].run.Name)
		}
	}
}

// isContradictedBy reports whether another side, which repeats its own replies, gave other ones to the same prompts.
func (s *Side) isContradictedBy(other *Side) bool {
	beside := s.quizBeside(other)
	return other != s && beside.compared > 0 && !beside.promptsDiffer && !other.run.Quiz.Varies && !s.mayBeCopyOf(other)
}

// checkAlone judges the only side that took the quiz, and did not pass. It is sound only if it is simulated, or if its
// replies are like the recorded ones.
func (s *Side) checkAlone() {
	if !s.replies.simulated && !s.resemblesRecorded() {
		s.run.condemn("%s, and nothing else shows that it works", s.score())
	}
}

// quizPairs counts the questions that two sides both replied to.
type quizPairs struct {
	compared, agreed int64
	// openedAlike counts those whose replies have the same first word.
	openedAlike int64
	// promptsDiffer is set if the two counted the tokens of a question differently.
	promptsDiffer bool
}

func (p quizPairs) mostlyAgreed() bool { return p.compared > 0 && 2*p.agreed >= p.compared }

// quizBeside pairs the side's quiz with another's. Two right replies agree, however they are worded.
func (s *Side) quizBeside(other *Side) quizPairs {
	var pairs quizPairs
	if s.run.Quiz == nil || other.run.Quiz == nil {
		return pairs
	}
	for _, own := range s.run.Quiz.Replies {
		for _, theirs := range other.run.Quiz.Replies {
			if own.Question == theirs.Question {
				pairs.add(own, theirs)
			}
		}
	}
	return pairs
}

func (p *quizPairs) add(own, theirs traces.QuizReply) {
	p.compared++
	p.promptsDiffer = p.promptsDiffer || own.InputTokens != theirs.InputTokens
	a := sketch.Parse(own.Sketch)
	b := sketch.Parse(theirs.Sketch)
	isComparable := sketch.Comparable(a, b)
	if own.Right == theirs.Right && (own.Right || isComparable && a.Agrees(b)) {
		p.agreed++
	}
	if isComparable && a.OpensLike(b) {
		p.openedAlike++
	}
}
