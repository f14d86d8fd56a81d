package synth_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces/synth"
)

// oneChat returns a scenario of one conversation with tiny messages.
func oneChat(turns synth.Distribution) synth.Scenario {
	s := synth.Chat()
	s.Sessions = 1
	s.MaxContext = 100
	s.Main = synth.Conversation{Turns: turns, First: synth.Fixed(1), Input: synth.Fixed(1), Output: synth.Fixed(1)}
	return s
}

func counts(t *testing.T, text string) synth.Distribution {
	t.Helper()
	d, err := synth.ParseCounts(text)
	testenv.Check(t, err)
	return d
}

func TestTheMostTurnsAreMade(t *testing.T) {
	trace, err := synth.Generate(oneChat(synth.Fixed(10_000)))
	testenv.Check(t, err)
	rows, _ := trace.Extent()
	if rows != 10_000 || len(trace.Warnings()) != 1 {
		t.Errorf("got %d rows and the notes %q", rows, trace.Warnings())
	}
	testenv.Check(t, trace.Close())
}

func TestAWorkloadPastALimitIsRefused(t *testing.T) {
	for _, test := range []struct {
		refusal string
		change  func(*synth.Scenario)
	}{
		{"at most 10000 turns", func(s *synth.Scenario) { s.Main.Turns = synth.Fixed(10_001) }},
		{"at most 10000 turns", func(s *synth.Scenario) { s.Main.Turns = counts(t, "uniform:1,10001") }},
		{"at most 10000 turns", func(s *synth.Scenario) { s.Main.Turns = synth.LogNormal(10_001, 20_000) }},
		{"a reply does not fit", func(s *synth.Scenario) { s.Main.Output = synth.Fixed(101) }},
		{"over 20000000 requests", func(s *synth.Scenario) { s.Sessions = 2001 }},
		{"over 32000000000 tokens in all", func(s *synth.Scenario) {
			s.MaxContext = 10_000_000
			s.Main.First = synth.Fixed(9_000_000)
		}},
	} {
		s := oneChat(synth.Fixed(10_000))
		test.change(&s)
		_, err := synth.Generate(s)
		if err == nil || !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("got %v, want %q", err, test.refusal)
		}
	}
}

func TestALengthThatCannotBeMadeIsRefused(t *testing.T) {
	for _, text := range []string{"0", "2.5", "normal:0,5", "uniform:0,0"} {
		if _, err := synth.ParseCounts(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// These tails are so wide that hardly a draw falls on the limit by itself.
func TestATailThatIsCutIsCounted(t *testing.T) {
	s := oneChat(synth.Fixed(200))
	s.MaxContext = 10_000
	s.Main.Output = counts(t, "normal:5000,1000000")
	trace, err := synth.Generate(s)
	testenv.Check(t, err)
	lengths := map[int64]int{}
	for row, err := range trace.Rows() {
		testenv.Check(t, err)
		lengths[row.Reply.Usage.Output.Value]++
	}
	for _, want := range []string{
		fmt.Sprint("replies cut to the largest context of 10000 tokens: ", lengths[10_000]),
		fmt.Sprint("random lengths below 1 that were raised to 1: ", lengths[1]),
	} {
		if !slices.Contains(trace.Warnings(), want) {
			t.Errorf("got the notes %q, want %q", trace.Warnings(), want)
		}
	}
	testenv.Check(t, trace.Close())

	s = oneChat(counts(t, "normal:5000,1000000"))
	s.Sessions = 6
	trace, err = synth.Generate(s)
	testenv.Check(t, err)
	rows, _ := trace.Extent()
	want := fmt.Sprint("conversations cut to the limit of 10000 turns: ", rows/10_000)
	if !slices.Contains(trace.Warnings(), want) {
		t.Errorf("got the notes %q, want %q", trace.Warnings(), want)
	}
	testenv.Check(t, trace.Close())
}
