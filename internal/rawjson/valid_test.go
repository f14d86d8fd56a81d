package rawjson_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/rawjson"
)

func TestValidAgreesWithEncodingJSONOnEveryChangeOfOneByte(t *testing.T) {
	sound := []byte(` {"a long name, é": [0, -10.25e+3, 1E2, true, false, null, {}, []], "\u00e9\n\\":"01234567"} `)
	check := func(text []byte) {
		if rawjson.Valid(text) != json.Valid(text) {
			t.Errorf("Valid(%q) = %v", text, rawjson.Valid(text))
		}
	}
	for i := range sound {
		check(sound[:i])
		check(slices.Delete(bytes.Clone(sound), i, i+1))
		changed := bytes.Clone(sound)
		for c := range 256 {
			changed[i] = byte(c)
			check(changed)
		}
	}
}

func TestReadObject(t *testing.T) {
	const object = `{"a": 1, "b\n" : {"c":"}"},"":[ ] }`
	var got []string
	collect := func(name []byte, value rawjson.Value) { got = append(got, string(name)+"="+string(value)) }
	length := rawjson.ReadObject([]byte(object+`, {"d":2}`), collect)
	if want := `a=1; b\n={"c":"}"}; =[ ]`; length != len(object) || strings.Join(got, "; ") != want {
		t.Errorf("got %d bytes with %q, want %d with %s", length, got, len(object), want)
	}
	for _, text := range []string{"", "[]", object[:len(object)-1], `{"a":1,}`} {
		if length := rawjson.ReadObject([]byte(text), collect); length != 0 {
			t.Errorf("%q is read as an object of %d bytes", text, length)
		}
	}
}

func TestUnquoted(t *testing.T) {
	for value, want := range map[string]string{`"plain"`: "plain", `"a\u0062"`: "ab", `""`: "", `"`: "", `12`: ""} {
		if got := rawjson.Value(value).Unquoted(); string(got) != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}
