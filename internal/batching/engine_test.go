package batching

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

// tenAndOne is an engine whose steps take 10, and 1 more for each token.
var tenAndOne = Cost{Overhead: 10, Token: 1}

func sentAt(at float64, input, output int64) Measured {
	return Measured{Request: Request{Input: input, Output: output}, Sent: at}
}

// timeline plays requests, and returns the times of each one's tokens.
func timeline(cost Cost, limits Limits, requests ...Measured) string {
	engine := NewEngine(cost, limits)
	engine.RecordsTokens = true
	var tokens [][]float64
	for _, job := range (&Window{Requests: requests}).play(engine) {
		tokens = append(tokens, job.Tokens)
	}
	return fmt.Sprint(tokens)
}

func TestStepsByHand(t *testing.T) {
	for name, test := range map[string]struct {
		cost     Cost
		limits   Limits
		requests []Measured
		want     string
	}{
		"one request": {tenAndOne, Limits{}, []Measured{sentAt(0, 100, 3)}, "[[110 121 132]]"},
		"in chunks of 40, 40 and 20": {
			tenAndOne, Limits{BatchTokens: 40}, []Measured{sentAt(0, 100, 2)}, "[[130 141]]",
		},
		"the second waits for the step under way, and then shares one": {
			tenAndOne, Limits{}, []Measured{sentAt(0, 10, 5), sentAt(25, 20, 2)}, "[[20 31 62 74 85] [62 74]]",
		},
		"its prefill stops the first": {
			tenAndOne, Limits{PrefillsAlone: true}, []Measured{sentAt(0, 10, 3), sentAt(25, 20, 2)}, "[[20 31 73] [61 73]]",
		},
		"a batch of one": {
			tenAndOne, Limits{MaxBatch: 1}, []Measured{sentAt(0, 10, 2), sentAt(1, 10, 2)}, "[[20 31] [51 62]]",
		},
		"two such ranks": {
			tenAndOne, Limits{MaxBatch: 1, Ranks: 2}, []Measured{sentAt(0, 10, 2), sentAt(0, 10, 2)}, "[[30 42] [30 42]]",
		},
		"contexts of 11 and 12 tokens": {Cost{Overhead: 10, Context: 1}, Limits{}, []Measured{sentAt(0, 10, 3)}, "[[10 31 53]]"},
		"the front end takes one at a time": {
			Cost{Overhead: 1, Intake: 1, Transit: 5}, Limits{}, []Measured{sentAt(0, 10, 1), sentAt(0, 10, 1)}, "[[16] [26]]",
		},
		"reading the weights hides the computing": {Cost{Weights: 4, Token: 1}, Limits{}, []Measured{sentAt(0, 3, 1)}, "[[5]]"},
		// Each has 12 tokens after two steps, which fills the cache. The second then prefills its 12 again.
		"preemption": {
			tenAndOne, Limits{KVTokens: 24, NoReuse: true}, []Measured{sentAt(0, 10, 4), sentAt(0, 10, 4)},
			"[[30 42 53 64] [30 42 86 97]]",
		},
		// With the prefix cache, it has lost only the 2 tokens by which the first has grown.
		"preemption with a prefix cache": {
			tenAndOne, Limits{KVTokens: 24}, []Measured{sentAt(0, 10, 4), sentAt(0, 10, 4)}, "[[30 42 53 64] [30 42 76 87]]",
		},
		"a shared opening": {
			Cost{Overhead: 10, Token: 1, Opening: 60}, Limits{}, []Measured{sentAt(0, 100, 1), sentAt(200, 100, 1)}, "[[110] [250]]",
		},
	} {
		if got := timeline(test.cost, test.limits, test.requests...); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// hashed returns a row with a block of ten tokens for each letter.
func hashed(letters string) *traces.Row {
	prefix := traces.Prefix{Unit: traces.Tokens, BlockSize: 10, Length: 10 * int64(len(letters))}
	for _, letter := range letters {
		prefix.Hashes = append(prefix.Hashes, uint64(letter))
	}
	return &traces.Row{Request: traces.Request{Prefix: prefix}}
}

func TestWhatThePrefixCacheHolds(t *testing.T) {
	for name, test := range map[string]struct {
		limits  Limits
		prompts []string
		want    []int64
	}{
		"without bounds":    {Limits{}, []string{"abc", "abd", "abcd", "xbc", "abc"}, []int64{0, 20, 30, 0, 29}},
		"turned off":        {Limits{NoReuse: true}, []string{"abc", "abc"}, []int64{0, 0}},
		"an end goes first": {Limits{KVTokens: 51}, []string{"abc", "xyz", "abcd"}, []int64{0, 0, 20}},
		"the oldest goes":   {Limits{KVTokens: 63}, []string{"abc", "xyz", "abc", "mno", "abcd", "xyzw"}, []int64{0, 0, 29, 0, 30, 0}},
		"kept outside":      {Limits{KVTokens: 51, HasSlots: true}, []string{"abc", "xyz", "abcd"}, []int64{0, 0, 30}},
	} {
		var prompts Prompts
		var window Window
		for i, letters := range test.prompts {
			request := sentAt(1000*float64(i), 10*int64(len(letters)), 1)
			request.Prompt, _ = prompts.Add(hashed(letters), request.Input, Clone{})
			window.Requests = append(window.Requests, request)
		}
		var got []int64
		for _, job := range window.play(NewEngine(tenAndOne, test.limits)) {
			got = append(got, job.Hit)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestACloneSharesOnlyTheCommonBlocks(t *testing.T) {
	var prompts Prompts
	prompts.Add(hashed("abc"), 30, Clone{})
	_, ofFirstTurn := prompts.Add(hashed("abc"), 30, Clone{Copy: 1, Common: 1})
	_, ofSecondTurn := prompts.Add(hashed("abcd"), 40, Clone{Copy: 1, Common: 1})
	if ofFirstTurn != 10 || ofSecondTurn != 30 {
		t.Errorf("its turns can reuse %d and %d tokens, want 10 and 30", ofFirstTurn, ofSecondTurn)
	}
}

func TestEveryRequestGetsItsTokensInOrderAndFreesItsMemory(t *testing.T) {
	testenv.Property(t, func(rt *rapid.T) {
		limits := Limits{
			KVTokens:      rapid.SampledFrom([]int64{0, 30, 90, 200}).Draw(rt, "kv"),
			MaxBatch:      rapid.Int64Range(0, 5).Draw(rt, "batch"),
			BatchTokens:   rapid.SampledFrom([]int64{0, 1, 3, 25}).Draw(rt, "budget"),
			NoReuse:       rapid.Bool().Draw(rt, "no reuse"),
			PrefillsAlone: rapid.Bool().Draw(rt, "alone"),
		}
		var prompts Prompts
		var window Window
		var at float64
		for _, letters := range rapid.SliceOfN(rapid.StringMatching("[ab]{1,5}"), 1, 20).Draw(rt, "prompts") {
			at += rapid.Float64Range(0, 200).Draw(rt, "gap")
			request := sentAt(at, 10*int64(len(letters)), rapid.Int64Range(1, 30).Draw(rt, "output"))
			request.Prompt, _ = prompts.Add(hashed(letters), request.Input, Clone{})
			window.Requests = append(window.Requests, request)
		}
		engine := NewEngine(Cost{Overhead: 10, Token: 1, Context: 0.01}, limits)
		engine.RecordsTokens = true
		for _, j := range window.play(engine) {
			isWhole := int64(len(j.Tokens)) == j.Output && slices.IsSorted(j.Tokens) && j.Hit < j.Input
			if !isWhole || j.First <= j.Sent || j.Tokens[0] != j.First || math.Abs(j.Tokens[j.Output-1]-j.End) > 1e-9 {
				rt.Fatalf("got %+v", j)
			}
		}
		isOverfull := limits.KVTokens > 0 && engine.memory.idle > max(limits.KVTokens, 80)
		if engine.memory.pinned != 0 || isOverfull || limits.MaxBatch > 0 && engine.Peak.Batch > limits.MaxBatch {
			rt.Fatalf("the memory ends as %+v, after a peak of %+v", engine.memory, engine.Peak)
		}
	})
}

func TestBusySlotsShareNothing(t *testing.T) {
	var prompts Prompts
	var window Window
	for i, letters := range []string{"abc", "abd", "abe", "abf", "abg"} {
		request := sentAt(1000*float64(i/2), 30, 5)
		request.Prompt, _ = prompts.Add(hashed(letters), 30, Clone{})
		window.Requests = append(window.Requests, request)
	}
	var got []int64
	for _, job := range window.play(NewEngine(Cost{Overhead: 10, Template: 3}, Limits{HasSlots: true})) {
		got = append(got, job.Hit)
	}
	if want := []int64{3, 3, 20, 20, 20}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
