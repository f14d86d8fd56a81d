package traces

// Quiz is how an engine answered a few simple questions at temperature 0, before it was measured. It holds no text.
type Quiz struct {
	// Replies has one for each question that got a reply that could be marked.
	Replies []QuizReply `json:"replies"`
	// Varies is set if the engine gave another reply when a question was repeated. Only an engine that did not pass
	// is asked again.
	Varies bool `json:"varies,omitzero"`
	// SwayedByMarks is set if such an engine gave another reply when the question had a cache mark.
	SwayedByMarks bool `json:"swayed_by_marks,omitzero"`
}

// QuizReply is the reply to one question of a [Quiz].
type QuizReply struct {
	// Question is what was asked.
	Question string `json:"question"`
	// Right is set if the reply holds the known answer.
	Right bool `json:"right"`
	// InputTokens is the engine's count of the prompt, or 0 if it gave none.
	InputTokens int64 `json:"input_tokens,omitzero"`
	// Sketch is like [Reply.Sketch], but every run makes it with the same key.
	Sketch string `json:"sketch"`
}

// Right counts the right replies.
func (q *Quiz) Right() int {
	right := 0
	for _, reply := range q.Replies {
		if reply.Right {
			right++
		}
	}
	return right
}

// Passed reports whether more than half of the replies are right.
func (q *Quiz) Passed() bool { return 2*q.Right() > len(q.Replies) }
