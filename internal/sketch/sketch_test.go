package sketch

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/traces"
)

func says(text string) string { return fmt.Sprintf(`{"content":%q}`, text) }

// calls returns a message with a call for each name and its arguments.
func calls(namesAndArguments ...string) string {
	var list []string
	for call := range slices.Chunk(namesAndArguments, 2) {
		list = append(list, fmt.Sprintf(`{"function":{"name":%q,"arguments":%q}}`, call[0], call[1]))
	}
	return `{"content":"","tool_calls":[` + strings.Join(list, ",") + `]}`
}

func sketchOf(key Key, message string) *Sketch {
	return key.Of(&traces.Reply{Outcome: traces.OK, Message: []byte(message)})
}

func TestWhichRepliesAgree(t *testing.T) {
	const sky = "The sky is blue because air scatters short waves of light more than long ones."
	const note = `{"to":"Ann","body":"Thank you very much for all your help with the report last %s"}`
	for _, test := range []struct {
		name, a, b string
		want       bool
	}{
		{"case and punctuation", says("Paris."), says("**paris**"), true},
		{"a late turn", says(sky), says("The sky is blue because of the way in which sunlight meets the air."), true},
		{"another subject", says(sky), says("The bakery is open on most days because bread sells."), false},
		{"nonsense", says(sky), says(strings.Repeat("banana ", 15)), false},
		{"nothing", says(sky), says(""), false},
		{"symbols", says("!!!!"), says(""), false},
		{"another label", says("Label: spam mail"), says("Label: good mail"), false},
		{"no spaces", says("天空是蓝色的因为空气散射光"), says("天空是蓝色的这是由于散射"), true},
		{"parts", says(sky), `{"content":[{"type":"text","text":"` + sky + `"}]}`, true},
		{"reasoning in the text", says("Yes"), says("<think>Let me see about that.</think> Yes"), true},
		{"JSON in another order", says(`{"a":"x","b":"y"}`), says(`{"b": "y", "a": "x"}`), true},
		{"JSON with other values", says(`{"the_city":"Rome"}`), says(`{"the_city":"Oslo"}`), false},
		{"spelling of arguments", calls("f", `{"a":1,"b":"x"}`), calls("f", `{"b": "x", "a": 1.0, "c": null}`), true},
		{"order of calls", calls("f", `{}`, "g", `{}`), calls("g", `{}`, "f", ``), true},
		{"another tool", calls("f", `{"a":1}`), calls("g", `{"a":1}`), false},
		{"another argument", calls("f", `{"a":1,"b":"Rome"}`), calls("f", `{"a":1,"b":"Oslo"}`), false},
		{"a number as text", calls("f", `{"a":1}`), calls("f", `{"a":"1"}`), false},
		{"a lost call", calls("f", `{}`, "f", `{}`), calls("f", `{}`), false},
		{"a call as text", calls("f", `{}`), says(""), false},
		{"a long argument", calls("f", fmt.Sprintf(note, "week")), calls("f", fmt.Sprintf(note, "month")), true},
		{"other prose", calls("f", fmt.Sprintf(note, "week")), calls("f", `{"to":"Ann","body":"`+sky+`"}`), false},
	} {
		a := sketchOf(Key{1}, test.a)
		b := sketchOf(Key{1}, test.b)
		if a.Agrees(b) != test.want || b.Agrees(a) != test.want {
			t.Errorf("%s: the similarity is %.2f, want agreement to be %v", test.name, a.Similarity(b), test.want)
		}
	}
}

func TestSimilarityCountsPairsOfWords(t *testing.T) {
	a := sketchOf(Key{}, says("one two three four"))
	b := sketchOf(Key{}, says("one two four three five six"))
	// The two share the start with "one", and "one two", of 4 and 6 pairs. They share 4 words.
	if got := a.Similarity(b); math.Abs(got-0.4) > 1e-9 {
		t.Errorf("the similarity is %v, want 0.4", got)
	}
	if got := a.SharedWords(b); math.Abs(got-0.8) > 1e-9 {
		t.Errorf("the share of words is %v, want 0.8", got)
	}
}

func TestAReplyThatWasCutIsComparedAsFarAsItGoes(t *testing.T) {
	whole := sketchOf(Key{}, says("a b c d e f g h i j k l m n o p q r s t u v w x y z"))
	cut := Key{}.Of(&traces.Reply{Message: []byte(says("a b")), FinishReason: "length"})
	stopped := sketchOf(Key{}, says("a b"))
	if !whole.Agrees(cut) || whole.Agrees(stopped) {
		t.Errorf("got %v and %v, want 1 and under 0.2", whole.Similarity(cut), whole.Similarity(stopped))
	}
}

func TestLoops(t *testing.T) {
	for text, want := range map[string]bool{
		"banana banana":                                     true,
		strings.Repeat("banana", 10):                        true,
		strings.Repeat("!", 24):                             true,
		strings.Repeat("I am a fish. ", 8):                  true,
		"It is so because " + strings.Repeat("of the ", 60): true,
		"":      false,
		"Paris": false,
		"The largest ocean on Earth is the Pacific Ocean, which is the largest by area and by volume.": false,
	} {
		if got := sketchOf(Key{}, says(text)).Loops; got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestAnotherKeyOrRequestSharesNoHash(t *testing.T) {
	message := says("one two three four five")
	own := sketchOf(Key{1}.For("a"), message)
	for _, key := range []Key{Key{2}.For("a"), Key{1}.For("b")} {
		other := sketchOf(key, message)
		if Comparable(own, other) || own.SharedWords(other) > 0 {
			t.Errorf("%v and %v have something in common", own, other)
		}
	}
}

func TestTheStoredFormIsReadBackAndNothingElseIs(t *testing.T) {
	made := Key{1}.Of(&traces.Reply{Message: []byte(says("ha ha ha")), FinishReason: "length"})
	made.Greedy = true
	if got := Parse(made.String()); !reflect.DeepEqual(got, made) {
		t.Errorf("got %#v, want %#v", got, made)
	}
	for _, stored := range []string{"", "no sketch", "AQ", "AgAAAAAAAAAAAAAA"} {
		if got := Parse(stored); got != nil {
			t.Errorf("%q was read as %#v", stored, got)
		}
	}
	if got := (Key{}).Of(&traces.Reply{Outcome: traces.Failed, Message: []byte(says("a"))}); got != nil {
		t.Errorf("a failed reply has the sketch %#v", got)
	}
}
