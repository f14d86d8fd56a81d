package replay

import (
	"context"

	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

// answerCheck is what a trial stores so that a comparison can tell a sound engine from a broken one.
type answerCheck struct {
	// quiz is nil if the engine was not asked, or gave too few replies.
	quiz *traces.Quiz
	// sketcher is nil unless the trial's replies are to be compared.
	sketcher *sketcher
}

// answerChecker prepares the check of each trial of one target. Its zero value is ready to use.
type answerChecker struct {
	// quizzes has the quiz of each model that was asked. None is asked twice, since requests may be slow or paid for.
	quizzes map[string]*traces.Quiz
}

// prepare returns the check for a trial on an engine that is ready. Of several shards, only the first quizzes it.
func (c *answerChecker) prepare(
	ctx context.Context, spec trialSpec, preflight *target.Preflight, start sharedStart,
) (answerCheck, error) {
	var check answerCheck
	if spec.isProfiled() {
		return check, nil
	}
	if start.shard.Index == 0 {
		check.quiz = c.quiz(ctx, preflight)
	}
	// A model that fails the quiz may be one for tests or for a narrow task, as its likeness to the capture can show.
	failedQuiz := check.quiz != nil && !check.quiz.Passed()
	if !spec.workload.NoPin && !failedQuiz {
		return check, ctx.Err()
	}
	var err error
	check.sketcher, err = newSketcher(ctx, spec.workload)
	return check, err
}

func (c *answerChecker) quiz(ctx context.Context, preflight *target.Preflight) *traces.Quiz {
	if c.quizzes == nil {
		c.quizzes = map[string]*traces.Quiz{}
	}
	model := preflight.Engine.Model
	if _, wasAsked := c.quizzes[model]; !wasAsked {
		c.quizzes[model] = preflight.Quiz(ctx)
	}
	return c.quizzes[model]
}
