package importer

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

var (
	// micro spells the sign for a millionth as a letter, from UTF-8 and from Windows-1252.
	micro = strings.NewReplacer("µ", "u", "μ", "u", "\xb5s", "us")
	// nameWord matches a word of a name in snake case, camel case or capitals.
	nameWord = regexp.MustCompile(`(?i:e2e)|\p{Lu}?\p{Ll}+|\p{Lu}+`)
)

// plainName makes "Input Tokens", "input_tokens" and "inputTokens" one name.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, micro.Replace(name))
}

// wordsOf returns the words of a name, in small letters.
func wordsOf(name string) []string {
	words := nameWord.FindAllString(micro.Replace(name), -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// unitInName returns the unit that is the last word of a name such as "began (ms)", or 0.
func unitInName(name string) time.Duration {
	words := wordsOf(name)
	if len(words) == 0 {
		return 0
	}
	return unitWords[words[len(words)-1]]
}

// keyCache remembers the plain names of a file's keys.
type keyCache map[string]string

func (c keyCache) plain(name string) string {
	const mostKeys = 4096
	plain, ok := c[name]
	if !ok {
		plain = plainName(name)
		if len(c) < mostKeys {
			c[name] = plain
		}
	}
	return plain
}

// listed names the first few items, and counts the others.
func listed(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
