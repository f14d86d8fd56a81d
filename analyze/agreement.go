package analyze

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/analyze/internal/compare"
	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/traces"
)

// Agreement counts a run's replies that were held against the baseline's: those to the quiz and, if they ended by
// themselves, those to the trace's own prompts. The baseline agrees with itself in all of its replies.
type Agreement struct {
	// Compared counts the replies, and is above 0.
	Compared int64 `json:"compared"`
	// Agreed counts those of them that were right on both sides, or had the same tool calls and much the same words.
	Agreed int64 `json:"agreed"`
	// Excused counts further replies that differed, no more often than the baseline's own may.
	Excused int64 `json:"excused"`
	// Differences has the three replies that agreed least. It is empty unless the run kept its text.
	Differences []ReplyDifference `json:"differences"`
}

// ReplyDifference is a reply that did not agree with the baseline's. Its texts hold no credentials.
type ReplyDifference struct {
	// Request is the id of the run's row.
	Request string `json:"request"`
	// Reply is the start of the run's reply. A tool call is written as its name and its arguments.
	Reply string `json:"reply"`
	// Baseline is the start of the baseline's reply. It is nil if the baseline kept no text.
	Baseline *string `json:"baseline"`
}

// QuizScore is how a run did on the simple questions that a replay asks before it measures.
type QuizScore struct {
	// Asked counts the questions whose reply could be marked.
	Asked int `json:"asked"`
	// Right counts those that were answered rightly.
	Right int `json:"right"`
}

// quizOf returns the worst quiz that a run's complete writers hold, or nil if they hold none.
func quizOf(run *traces.Trace) *traces.Quiz {
	var quizzes []*traces.Quiz
	for _, manifest := range run.Manifests() {
		if manifest.Status == traces.Complete && manifest.Quiz != nil && len(manifest.Quiz.Replies) > 0 {
			quizzes = append(quizzes, manifest.Quiz)
		}
	}
	if len(quizzes) == 0 {
		return nil
	}
	return slices.MinFunc(quizzes, func(a, b *traces.Quiz) int {
		return cmp.Compare(a.Right()*len(b.Replies), b.Right()*len(a.Replies))
	})
}

// addAgreements says what is known of the answers of the trial that was added last.
func (c *Comparison) addAgreements(trial compare.Trial) error {
	runs := c.Runs[len(c.Runs)-len(trial.Runs):]
	baseline := slices.IndexFunc(runs, func(r RunSummary) bool { return r.Baseline })
	for i, judged := range trial.Runs {
		r := &runs[i]
		r.Unsound = append([]string{}, judged.Nonsense...)
		if judged.Answers != nil {
			r.Unsound = append(r.Unsound, judged.Answers.Faults...)
		}
		if judged.Quiz != nil {
			r.Quiz = &QuizScore{Asked: len(judged.Quiz.Replies), Right: judged.Quiz.Right()}
		}
		if judged.Agreement == nil {
			continue
		}
		var err error
		r.Agreement, err = describeAgreement(judged.Agreement, r.Trace, runs[baseline].Trace)
		if err != nil {
			return err
		}
	}
	return nil
}

func describeAgreement(found *compare.Agreement, run, baseline *traces.Trace) (*Agreement, error) {
	agreement := &Agreement{
		Compared: found.Compared, Agreed: found.Agreed, Excused: found.Excused, Differences: []ReplyDifference{},
	}
	for _, difference := range found.Differences {
		own, err := startOfReply(run, difference.Row)
		if err != nil {
			return nil, err
		}
		theirs, err := startOfReply(baseline, difference.BaselineRow)
		if err != nil {
			return nil, err
		}
		if own != nil {
			described := ReplyDifference{Request: difference.Row, Reply: *own, Baseline: theirs}
			agreement.Differences = append(agreement.Differences, described)
		}
	}
	return agreement, nil
}

// startOfReply returns the start of a row's reply on one line. It returns nil if the trace has no text of it.
func startOfReply(trace *traces.Trace, id string) (*string, error) {
	const maxRunes = 300
	if id == "" {
		return nil, nil
	}
	row, found, err := trace.Find(id)
	if !found || len(row.Reply.Message) == 0 {
		return nil, err
	}
	new(describe.StoredRows).Clean(&row)
	message := gjson.ParseBytes(row.Reply.Message)
	var calls string
	for _, call := range message.Get("tool_calls.#.function").Array() {
		calls += call.Get("name").Str + "(" + call.Get("arguments").String() + ") "
	}
	text := cmp.Or(calls, message.Get("content").String(), message.Get("reasoning_content").Str)
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > maxRunes {
		runes = append(runes[:maxRunes], '…')
	}
	return new(string(runes)), nil
}
