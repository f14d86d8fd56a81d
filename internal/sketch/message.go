package sketch

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
)

// longArgumentWords is the most words that an argument has and must still be equal. A longer one is prose or code,
// which two sound engines word differently.
const longArgumentWords = 8

// content is the part of a message that is compared.
type content struct {
	// calls has the name and the short arguments of each tool call, in an order and a spelling of their own.
	calls []string
	// text is the long arguments if there are calls, the values if the reply is JSON, and otherwise what it says.
	text string
}

// readMessage reads a chat message. Its reasoning counts only if it has nothing else.
func readMessage(message []byte) content {
	parsed := gjson.ParseBytes(message)
	if calls := parsed.Get("tool_calls").Array(); len(calls) > 0 {
		return readCalls(calls)
	}
	text := cmp.Or(withoutThinking(wire.JoinedText(parsed.Get("content"))), parsed.Get("reasoning_content").Str)
	isJSON := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	if !isJSON || !rawjson.Valid([]byte(text)) {
		return content{text: text}
	}
	var values []string
	for _, field := range flatten("", gjson.Parse(text)) {
		values = append(values, field.value)
	}
	return content{text: strings.Join(values, " ")}
}

// withoutThinking takes out the reasoning that an engine without a parser for it leaves in the text.
func withoutThinking(text string) string {
	_, answer, _ := strings.Cut(text, "</think>")
	return cmp.Or(strings.TrimSpace(answer), strings.TrimSpace(text))
}

func readCalls(calls []gjson.Result) content {
	var read content
	var longArguments []string
	for _, call := range calls {
		exact := strconv.Quote(call.Get("function.name").Str)
		for _, argument := range argumentsOf(call) {
			if len(strings.Fields(argument.value)) > longArgumentWords {
				longArguments = append(longArguments, argument.value)
				argument.value = ""
			}
			exact += argument.path + "=" + strconv.Quote(argument.value)
		}
		read.calls = append(read.calls, exact)
	}
	slices.Sort(read.calls)
	read.text = strings.Join(longArguments, " ")
	return read
}

// argumentsOf returns the arguments of a call. Those that are not JSON are one argument.
func argumentsOf(call gjson.Result) []field {
	arguments := cmp.Or(call.Get("function.arguments").String(), "{}")
	if !rawjson.Valid([]byte(arguments)) {
		return []field{{value: arguments}}
	}
	return flatten("", gjson.Parse(arguments))
}

// field is a string, a number or a boolean in a JSON value.
type field struct {
	path, value string
}

// flatten lists the fields of a JSON value at a path, with the members of each object sorted. A null is no field.
func flatten(path string, value gjson.Result) []field {
	var fields []field
	switch {
	case value.IsObject():
		members := value.Map()
		for _, name := range slices.Sorted(maps.Keys(members)) {
			fields = append(fields, flatten(path+"."+strconv.Quote(name), members[name])...)
		}
	case value.IsArray():
		for i, element := range value.Array() {
			fields = append(fields, flatten(path+"."+strconv.Itoa(i), element)...)
		}
	case value.Type == gjson.String:
		// The quote tells "7" from 7, which a broken parser confuses.
		fields = append(fields, field{path: path + `"`, value: value.Str})
	case value.Type != gjson.Null:
		fields = append(fields, field{path: path, value: value.String()})
	}
	return fields
}
