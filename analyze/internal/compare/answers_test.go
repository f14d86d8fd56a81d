package compare

import (
	"maps"
	"slices"
	"testing"

	"github.com/reprise/reprise/traces"
)

func TestAFaultIsBeyondChanceAndLargeEnoughToMatter(t *testing.T) {
	for _, test := range []struct {
		name   string
		good   bool
		counts answerCounts
		want   bool
	}{
		{
			name:   "a tenth fewer good",
			good:   true,
			counts: answerCounts{pairs: 900, own: 90, reference: 100, discordant: 10},
		},
		{
			name:   "over a tenth fewer good",
			good:   true,
			counts: answerCounts{pairs: 900, own: 89, reference: 100, discordant: 11},
			want:   true,
		},
		{
			name:   "more good",
			good:   true,
			counts: answerCounts{pairs: 900, own: 100, reference: 0, discordant: 100},
		},
		{
			name:   "two standard deviations",
			good:   true,
			counts: answerCounts{pairs: 900, own: 80, reference: 100, discordant: 100},
		},
		{
			name:   "over two standard deviations",
			good:   true,
			counts: answerCounts{pairs: 900, own: 80, reference: 100, discordant: 98},
			want:   true,
		},
		{
			name:   "the only good one is lost",
			good:   true,
			counts: answerCounts{pairs: 900, own: 0, reference: 1, discordant: 1},
		},
		{
			name:   "both good ones are lost",
			good:   true,
			counts: answerCounts{pairs: 900, own: 0, reference: 2, discordant: 2},
			want:   true,
		},
		{
			name:   "a twentieth turn bad",
			counts: answerCounts{pairs: 200, own: 10, reference: 0, discordant: 10},
		},
		{
			name:   "over a twentieth turn bad",
			counts: answerCounts{pairs: 200, own: 11, reference: 0, discordant: 11},
			want:   true,
		},
		{
			name:   "fewer bad",
			counts: answerCounts{pairs: 200, own: 0, reference: 50, discordant: 50},
		},
		{
			name:   "both of two turn bad",
			counts: answerCounts{pairs: 2, own: 2, reference: 0, discordant: 2},
			want:   true,
		},
	} {
		if got := (answerKind{good: test.good}).isFault(test.counts); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestAnswersAreHeldAgainstTheCapture(t *testing.T) {
	recordedCall := func(_ int, row *traces.Row) { row.Trial.SourceAnswer = traces.AnswerToolCall }
	rows := makeRows(40, recordedCall, withAnswer(traces.AnswerToolCall), first(10, withAnswer(traces.AnswerEmpty)))
	s := makeSide("a", rows)
	checkAnswers([]*Side{s})

	got := s.run.Answers
	wantOwn := map[traces.Answer]int64{traces.AnswerToolCall: 30, traces.AnswerEmpty: 10}
	wantSource := map[traces.Answer]int64{traces.AnswerToolCall: 40}
	wantFaults := []string{
		"a gave 30 valid tool calls in 40 requests, while the capture gave 40",
		"a gave 10 empty replies in 40 requests, while the capture gave 0",
	}
	if !maps.Equal(got.Own, wantOwn) || !maps.Equal(got.Source, wantSource) || !slices.Equal(got.Faults, wantFaults) {
		t.Errorf("got %+v, want %v, %v and %q", got, wantOwn, wantSource, wantFaults)
	}
}

func TestOtherRunsStandInForTheCapture(t *testing.T) {
	broken := makeSide("a", makeRows(20, withAnswer(traces.AnswerCutOff)))
	sound := makeSide("b", makeRows(20, withAnswer(traces.AnswerText)))
	unclassed := makeSide("c", makeRows(20))
	checkAnswers([]*Side{broken, sound, unclassed})

	want := []string{"a gave 20 replies that were cut off in 20 requests, while b gave 0"}
	if !slices.Equal(broken.run.faults(), want) {
		t.Errorf("got %q, want %q", broken.run.faults(), want)
	}
	if !sound.run.sound() || unclassed.run.Answers != nil {
		t.Errorf("got %+v and %+v, want no faults and no answers", sound.run.Answers, unclassed.run.Answers)
	}
}

func TestARunOfNonsenseStandsInForNothing(t *testing.T) {
	wordy := makeSide("a", makeRows(20, withAnswer(traces.AnswerCutOff)))
	wordy.run.Quiz = &traces.Quiz{Replies: []traces.QuizReply{{Right: true}}}
	broken := makeSide("b", makeRows(20, withAnswer(traces.AnswerText)))
	broken.run.Quiz = &traces.Quiz{Replies: []traces.QuizReply{{Right: false}}}
	checkAnswers([]*Side{wordy, broken})

	if !wordy.run.sound() || broken.run.sound() {
		t.Errorf("got %q and %q, want only b to have faults", wordy.run.faults(), broken.run.faults())
	}
}
