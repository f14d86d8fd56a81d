//go:build unix

package importer

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/sidebyside"
	"github.com/reprise/reprise/internal/testenv"
)

func textOf(content []byte) *text { return newText(bytes.NewReader(content)) }

// countWithRecords cuts out and validates each record, as an import does before it looks into one.
func countWithRecords(b *testing.B, content []byte) int {
	in := newRecords(textOf(content))
	for count := 0; ; count++ {
		record, _, err := in.next()
		if errors.Is(err, io.EOF) {
			return count
		}
		if err == nil {
			_, _, err = checkRecord(record)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func countWithJSONText(b *testing.B, content []byte) (count int) {
	decoder := jsontext.NewDecoder(textOf(content), jsontext.AllowDuplicateNames(true))
	var err error
	if decoder.PeekKind() == '[' {
		_, err = decoder.ReadToken()
	}
	for err == nil && decoder.PeekKind() == '{' {
		_, err = decoder.ReadValue()
		count++
	}
	testenv.Check(b, err)
	return count
}

func BenchmarkBesideJSONText(b *testing.B) {
	for _, test := range []struct{ name, file string }{
		{name: "lines", file: "mooncake/conversation_trace.jsonl"},
		{name: "array", file: "sharegpt/fastchat_dummy_conversation.json"},
		{name: "object", file: "weka/trace_0010.json"},
	} {
		b.Run(test.name, func(b *testing.B) {
			content := testenv.Read(b, testenv.Data(b, "traces/"+test.file))
			var ours, library int
			sidebyside.Run(b,
				func() { ours = countWithRecords(b, content) },
				func() { library = countWithJSONText(b, content) })
			if ours == 0 || ours != library {
				b.Fatalf("we found %d records, and jsontext %d", ours, library)
			}
		})
	}
}
