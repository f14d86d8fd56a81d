package sketch

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// unspaced is the scripts that put no spaces between their words, as a part of a character class.
const unspaced = `\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}`

// wordPattern matches one character of such a script, or a run of other letters and digits.
var wordPattern = regexp.MustCompile(`[` + unspaced + `]|[^` + unspaced + `\p{P}\p{S}\p{Z}\p{C}]+`)

// Words yields the words of a text in small letters, without punctuation. A text of nothing else is one word.
func Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		rest := text
		for place := wordPattern.FindStringIndex(rest); place != nil; place = wordPattern.FindStringIndex(rest) {
			if !yield(strings.ToLower(rest[place[0]:place[1]])) {
				return
			}
			rest = rest[place[1]:]
		}
		if symbols := strings.TrimSpace(text); rest == text && symbols != "" {
			yield(symbols)
		}
	}
}

// loops reports whether a text ends in one word said again and again, or in a few characters that are. Of the runs of
// three bytes in the end of a sound text, well over a quarter are distinct.
func loops(text string) bool {
	const endBytes, runBytes, minDistinctShare = 256, 3, 0.25
	end := text[max(0, len(text)-endBytes):]
	words := strings.Fields(end)
	if len(words) > 1 && len(slices.Compact(words)) == 1 {
		return true
	}
	runs := len(end) - runBytes + 1
	distinct := map[string]bool{}
	for i := range runs {
		distinct[end[i:i+runBytes]] = true
	}
	return float64(len(distinct)) < minDistinctShare*float64(runs)
}
