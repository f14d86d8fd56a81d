package importer

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/rawjson"
)

// pythonNumber matches a string, or one of the words that Python writes for a float that JSON lacks.
var pythonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\b(?:Infinity|NaN)\b`)

// withoutPythonNumbers makes NaN a null, and Infinity a string.
func withoutPythonNumbers(record []byte) []byte {
	return pythonNumber.ReplaceAllFunc(record, func(match []byte) []byte {
		switch {
		case match[0] == '"':
			return match
		case bytes.HasSuffix(match, []byte("NaN")):
			return []byte("null")
		default:
			return rawjson.Quote(string(match))
		}
	})
}

// pythonToken matches what a Python literal spells otherwise than JSON does.
var pythonToken = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|True|False`)

// fromPython returns a Python literal as JSON, or nil if it holds more than JSON can.
func fromPython(literal string) rawjson.Value {
	isValid := true
	converted := pythonToken.ReplaceAllStringFunc(literal, func(token string) string {
		switch token {
		case "None":
			return "null"
		case "True", "False":
			return strings.ToLower(token)
		}
		var text strings.Builder
		for rest := token[1 : len(token)-1]; rest != ""; {
			r, _, tail, err := strconv.UnquoteChar(rest, token[0])
			if err != nil {
				isValid = false
				break
			}
			text.WriteRune(r)
			rest = tail
		}
		return string(rawjson.Quote(text.String()))
	})
	if !isValid || !rawjson.Valid([]byte(converted)) {
		return nil
	}
	return rawjson.Value(converted)
}
