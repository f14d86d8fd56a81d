package importer

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// suspicion is what the name of a field suggests that it holds.
type suspicion int

const (
	unremarkable suspicion = iota
	// aLabel is an id, a price or another thing that no row needs, whatever else its name says.
	aLabel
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
	{aLabel, []string{
		"id", "ids", "uuid", "per", "rate", "ratio", "share", "percent", "cost", "price", "usd", "throughput", "bytes",
		"chars", "version", "index", "score", "hash", "name", "zone", "agent", "retry", "retries",
		// These are the times at which a warehouse handled the row.
		"updated", "modified", "loaded", "ingested", "inserted", "synced",
	}},
	{aCount, []string{"tokens", "token", "toks", "tok", "length", "len", "isl", "osl", "requests", "cached", "cache"}},
	{aTime, []string{
		"time", "timestamp", "ts", "date", "datetime", "at", "epoch", "when", "created", "arrival", "start", "started",
		"end", "ended", "latency", "duration", "elapsed", "delay", "wait", "ttft", "ttfb", "tpot", "itl", "e2e",
		"took", "ms", "millis", "ns", "sec", "secs", "seconds",
	}},
	{anError, []string{"error", "err", "errors", "exception", "failure"}},
	{aStatus, []string{
		"status", "code", "outcome", "result", "state", "success", "successful", "failed", "cancelled", "level",
	}},
	{aReply, []string{
		"answer", "answers", "output", "outputs", "response", "responses", "reply", "completion", "target", "solution",
		"reference", "label", "chosen", "rejected", "summary", "rationale", "explanation", "reasoning",
	}},
	{aPrompt, []string{
		"prompt", "prompts", "system", "instruction", "instructions", "context", "contexts", "input", "inputs",
		"question", "query", "document", "documents", "passage", "passages", "article", "history", "messages", "prefix",
		"suffix", "text", "content", "examples", "choice", "choices", "options", "tools", "image", "images",
		"audio", "video",
	}},
}

func suspicionOf(name string) suspicion {
	words := wordsOf(name)
	if plain := plainName(name); plain == "count" || plain == "requestcount" {
		return aCount
	}
	for _, entry := range suspectWords {
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(entry.words, word) }) {
			return entry.suspicion
		}
	}
	return unremarkable
}

// longText is the size from which text of any name may be a part of a prompt.
const longText = 200

// checkIgnored fails if the current record has fields without a role that look like something that the rows need.
func (g *generic) checkIgnored() error {
	var names []string
	var first doubt
	for i := range g.fields {
		f := &g.fields[i]
		if f.role != noRole || g.cells[i].isEmpty() || g.isSetting(f) {
			continue
		}
		// Two logs may differ only in such a field, as in the name of a replica.
		g.outcomes.Write([]byte(g.cells[i].text()))
		if found := g.doubtAbout(f, g.cells[i]); found != (doubt{}) {
			names = append(names, f.name)
			first = cmp.Or(first, found)
		}
	}
	if len(names) == 0 {
		return nil
	}
	others := ""
	if len(names) > 1 {
		others = " and others like it"
	}
	return fatalf("%s looks like %s, but reprise would not read it; %s. To leave it%s out, give --ignore-column %q",
		quoted(names[0]), first.looksLike, first.advice, others, strings.Join(names[:min(len(names), 100)], ","))
}

// doubt is why a field should not be ignored.
type doubt struct{ looksLike, advice string }

// doubtAbout returns what the value of a field without a role looks like, or a zero doubt. Once the user has named the
// field of a role, no other is taken for it.
func (g *generic) doubtAbout(f *field, value cell) doubt {
	if f.settled || value.value.IsObject() && f.suspicion != aPrompt && f.suspicion != anError {
		return doubt{}
	}
	text := value.text()
	isFree := func(r role) bool { return len(g.chosen[r]) == 0 }
	switch {
	case isMissing(text) || text == "{}":
		return doubt{}
	case isFree(timeRole) && g.looksLikeTime(f, text):
		return doubt{"a time", "if it is the send time, name it with --time-column; if it is a latency, " +
			"call it latency_ms or ttft_ms, with its unit"}
	case g.hasText && f.plain == "length": // A data set counts the words of the text that is read.
		return doubt{}
	case f.suspicion == aCount && isNumber(text) && (isFree(inputRole) || isFree(outputRole)):
		return doubt{"a count", "if it counts the tokens of a request, name it with --input-column or " +
			"--output-column, or call it cached_tokens"}
	case f.suspicion == aStatus && looksLikeStatus(text), f.suspicion == anError && !saysNo(text):
		return doubt{"a status", "if it says how a request ended, call it status, success or error"}
	case g.hasText && isFree(promptRole) && looksLikePrompt(f, value, text) && !g.repeatsMessage(value):
		return doubt{"a part of the prompt", "name all the prompt's fields with --prompt-column"}
	default:
		return doubt{}
	}
}

// repeatsMessage reports whether a text is also among the record's messages.
func (g *generic) repeatsMessage(value cell) bool {
	return value.value.IsString() && bytes.Contains(g.cell(messagesRole).value, value.value)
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
	if g.has(timeRole) && f.suspicion != aCount { // The time of the first token has that word in its name.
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
	if f.suspicion == aReply || f.suspicion == aLabel || len(text) < longText {
		return false
	}
	for first := range value.value.Elements() {
		isWords = first.IsString()
		break
	}
	return isWords && (strings.Contains(text, " ") || utf8.RuneCountInString(text) < len(text))
}
