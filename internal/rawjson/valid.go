package rawjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
)

// invalid stands in place of a position where the text is not valid JSON, or ends too early.
const invalid = -1

// Valid reports whether text is one JSON value, nested at most MaxDepth deep.
func Valid(text []byte) bool {
	end := checkValue(text, skipSpace(text, 0), MaxDepth)
	return end != invalid && skipSpace(text, end) == len(text)
}

// ReadObject validates the object that text begins with, and visits its members in the same pass. Each name comes
// without its quotes, but with any escapes as they are written. ReadObject returns the object's length. That is 0 if
// the object is not whole and valid, in which case some members may have been visited all the same.
func ReadObject(text []byte, visit func(name []byte, value Value)) (length int) {
	if at(text, 0) != '{' {
		return 0
	}
	return max(0, checkObject(text, 0, MaxDepth, visit))
}

// at returns the byte at a position, or 0 if the position is outside the text.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && text[i] <= ' ' && isSpace(text[i]) {
		i++
	}
	return i
}

// checkValue returns the position after the value that starts at i, or invalid. The value may be nested depth deep.
// The other check functions do the same for one kind of value.
func checkValue(text []byte, i, depth int) int {
	switch at(text, i) {
	case '"':
		return checkString(text, i)
	case '{':
		return checkObject(text, i, depth, nil)
	case '[':
		return checkArray(text, i, depth)
	case 't':
		return checkWord(text, i, "true")
	case 'f':
		return checkWord(text, i, "false")
	case 'n':
		return checkWord(text, i, "null")
	default:
		return checkNumber(text, i)
	}
}

// checkObject also gives each member to visit, unless that is nil.
func checkObject(text []byte, i, depth int, visit func(name []byte, value Value)) int {
	if depth == 0 {
		return invalid
	}
	i = skipSpace(text, i+1)
	if at(text, i) == '}' {
		return i + 1
	}
	for at(text, i) == '"' {
		nameEnd := checkString(text, i)
		colon := skipSpace(text, nameEnd)
		if at(text, colon) != ':' {
			return invalid
		}
		start := skipSpace(text, colon+1)
		// Strings and numbers are so common that it pays to save them a call.
		var end int
		switch c := at(text, start); {
		case c == '"':
			end = checkString(text, start)
		case c-'0' < 10:
			end = checkNumber(text, start)
		default:
			end = checkValue(text, start, depth-1)
		}
		if end == invalid {
			return invalid
		}
		if visit != nil {
			visit(text[i+1:nameEnd-1], text[start:end])
		}
		i = skipSpace(text, end)
		switch at(text, i) {
		case '}':
			return i + 1
		case ',':
			i = skipSpace(text, i+1)
		default:
			return invalid
		}
	}
	return invalid
}

func checkArray(text []byte, i, depth int) int {
	if depth == 0 {
		return invalid
	}
	i = skipSpace(text, i+1)
	if at(text, i) == ']' {
		return i + 1
	}
	for {
		i = skipSpace(text, checkValue(text, i, depth-1))
		switch at(text, i) {
		case ']':
			return i + 1
		case ',':
			i = skipSpace(text, i+1)
		default:
			return invalid
		}
	}
}

func checkWord(text []byte, i int, word string) int {
	if !bytes.HasPrefix(text[i:], []byte(word)) {
		return invalid
	}
	return i + len(word)
}

func checkNumber(text []byte, i int) int {
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else {
		i = checkDigits(text, i)
	}
	if at(text, i) == '.' {
		i = checkDigits(text, i+1)
	}
	if at(text, i) == 'e' || at(text, i) == 'E' {
		i++
		if at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		i = checkDigits(text, i)
	}
	return i
}

func checkDigits(text []byte, start int) int {
	i := start
	for uint(i) < uint(len(text)) && text[i]-'0' < 10 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func checkString(text []byte, i int) int {
	for i++; i != invalid; {
		// Nearly all of a JSON text is plain bytes in strings, so they are passed over eight at a time.
		for i+8 <= len(text) {
			plain := plainBytes(binary.LittleEndian.Uint64(text[i : i+8]))
			if plain < 8 {
				i += plain
				break
			}
			i += 8
		}
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = checkEscape(text, i)
		case c < ' ':
			return invalid
		default:
			i++
		}
	}
	return invalid
}

// plainBytes returns how many of eight bytes come before the first quote, backslash or control character.
func plainBytes(word uint64) int {
	const each = 0x0101010101010101
	// Subtracting n from an ASCII byte sets its high bit if the byte is below n. The borrow disturbs only later bytes.
	quotes := (word ^ each*'"') - each
	backslashes := (word ^ each*'\\') - each
	controls := word - each*' '
	highBitsOfASCII := ^word & (each * 0x80)
	return bits.TrailingZeros64((quotes|backslashes|controls)&highBitsOfASCII) / 8
}

func checkEscape(text []byte, i int) int {
	switch at(text, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for digit := i + 2; digit < i+6; digit++ {
			if strings.IndexByte("0123456789abcdefABCDEF", at(text, digit)) < 0 {
				return invalid
			}
		}
		return i + 6
	default:
		return invalid
	}
}
