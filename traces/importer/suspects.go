package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// suspicion is what the name of a field suggests that it holds.
type suspicion int

const (
	harmless suspicion = iota
	// aTime and aCount need a number to be taken for one, and aStatus a code or a known word.
	aTime
	aCount
	aStatus
	// anError needs only a value.
	anError
	// aPrompt needs text.
	aPrompt
	// aReply is what a data set expects of the model, which may be long and is no part of the prompt.
	aReply
)

// suspectWords has the words that give a name each suspicion. The first entry that fits decides.
var suspectWords = []struct {
	suspicion suspicion
	words     []string
}{
	{harmless, []string{
		"id", "ids", "uuid", "per", "rate", "ratio", "share", "percent", "cost", "price", "usd", "throughput", "bytes",
		"chars", "version", "index", "score", "hash", "name", "zone",
	}},
	{aCount, []string{"tokens", "token", "toks", "tok", "length", "len", "isl", "osl", "requests", "count", "cached"}},
	{aTime, []string{
		"time", "timestamp", "ts", "date", "datetime", "at", "epoch", "when", "created", "arrival", "start", "started",
		"end", "ended", "latency", "duration", "elapsed", "delay", "wait", "ttft", "ttfb", "tpot", "itl", "e2e",
		"ms", "millis", "ns", "sec", "secs", "seconds",
	}},
	{anError, []string{"error", "err", "errors", "exception", "failure"}},
	{aStatus, []string{"status", "code", "outcome", "result", "state", "success", "successful", "failed", "cancelled"}},
	{aReply, []string{
		"answer", "answers", "output", "outputs", "response", "responses", "reply", "completion", "target", "solution",
		"reference", "label", "chosen", "rejected", "summary", "rationale", "explanation", "reasoning",
	}},
	{aPrompt, []string{
		"prompt", "prompts", "system", "instruction", "instructions", "context", "contexts", "input", "inputs",
		"question", "query", "document", "documents", "passage", "passages", "article", "history", "messages", "prefix",
		"suffix", "text", "content", "examples", "choices", "options", "tools", "image", "images", "audio", "video",
	}},
}

func suspicionOf(name string) suspicion {
	words := wordsOf(name)
	for _, entry := range suspectWords {
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(entry.words, word) }) {
			return entry.suspicion
		}
	}
	return harmless
}

// longText is the size from which text of any name may be a part of a prompt.
const longText = 200

// checkIgnored fails if the value of a field without a role looks like something that the rows need. Once the user has
// named the field of a role, no other is taken for it.
func (g *generic) checkIgnored(f *field, value cell) error {
	if f.settled || value.value.IsObject() && f.suspicion != aPrompt && f.suspicion != anError {
		return nil
	}
	text := value.text()
	if isMissing(text) || text == "{}" {
		return nil
	}
	isFree := func(r role) bool { return len(g.chosen[r]) == 0 }
	switch {
	case isFree(timeRole) && g.looksLikeTime(f, text):
		return refuseIgnored(f, "a time", "if it is the send time, name it with --time-column; if it is a latency, "+
			"call it latency_ms or ttft_ms, with its unit")
	case g.hasText && f.plain == "length": // A data set counts the words of the text that is read.
		return nil
	case f.suspicion == aCount && isNumber(text) && (isFree(inputRole) || isFree(outputRole)):
		return refuseIgnored(f, "a count", "if it counts the tokens of a request, name it with --input-column or "+
			"--output-column, or call it cached_tokens")
	case f.suspicion == aStatus && looksLikeStatus(text), f.suspicion == anError && !saysNo(text):
		return refuseIgnored(f, "a status", "if it says how a request ended, call it status, success or error")
	case g.hasText && isFree(promptRole) && looksLikePrompt(f, value, text):
		return refuseIgnored(f, "a part of the prompt", "name all the prompt's fields with --prompt-column")
	default:
		return nil
	}
}

func refuseIgnored(f *field, looksLike, advice string) error {
	return fatal{fmt.Errorf("%s looks like %s, and would not be read; %s. If it does not matter, give --ignore-column %s",
		quoted(f.name), looksLike, advice, quoted(f.name))}
}

func isNumber(text string) bool {
	number, _ := withPoint(text, '.')
	_, err := strconv.ParseFloat(number, 64)
	return err == nil
}

// looksLikeTime goes by the name and the value. In a file without times, the value is enough.
func (g *generic) looksLikeTime(f *field, text string) bool {
	if len(text) > longestDate || !strings.ContainsAny(text, "0123456789") {
		return false
	}
	if f.suspicion == aTime {
		return isNumber(text) || looksLikeDate(text)
	}
	if g.has(timeRole) {
		return false
	}
	_, isDate := parseAny(isoLayouts, text)
	value, _ := strconv.ParseFloat(text, 64) // It is 0 for any other text.
	return isDate || epochUnit(value) != 0 && !strings.HasSuffix(f.plain, "id") && f.plain != "seed"
}

func looksLikeStatus(text string) bool {
	_, _, known := readStatus(text)
	return known || isBoolean(text)
}

func looksLikePrompt(f *field, value cell, text string) bool {
	isWords := value.isText() && !isNumber(text) || value.value.IsArray() || value.value.IsObject()
	if f.suspicion == aPrompt {
		return isWords
	}
	isProse := strings.Contains(text, " ") || utf8.RuneCountInString(text) < len(text)
	return f.suspicion != aReply && isWords && len(text) >= longText && isProse
}
