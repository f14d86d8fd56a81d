package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces/importer"
)

const tableHeader = "timestamp_ms,input_tokens,output_tokens,model\n"

// listOf returns so many copies of an item, with commas between them.
func listOf(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

// countRows imports a file, and returns the number of its rows.
func countRows(t *testing.T, content string, options importer.Options) (int64, error) {
	t.Helper()
	trace, err := importer.Open(testenv.Write(t, "data", []byte(content)), options)
	if err != nil {
		return 0, err
	}
	rows, _ := trace.Extent()
	return rows, trace.Close()
}

func TestAFileAtALimitIsReadAndOnePastItIsRefused(t *testing.T) {
	const call = `{"t":0,"in":1,"out":1}`
	wekaSession := func(requests string) string { return `{"id":"s","block_size":64,"requests":[` + requests + `]}` }
	for _, test := range []struct {
		name    string
		limit   int
		file    func(n int) string
		refusal string
	}{
		{
			name: "cells", limit: 65_536, refusal: "data:2: this row is over the limit of 65,536 cells",
			file: func(n int) string { return tableHeader + "1,2,3" + strings.Repeat(",", n-3) + "\n" },
		},
		{
			name: "name", limit: 65_536, refusal: "data:2: this row has a model, session or id that is over",
			file: func(n int) string { return tableHeader + "1,2,3," + strings.Repeat("m", n) + "\n" },
		},
		{
			name: "keys", limit: 65_536, refusal: "data:1: this record has an object that is over the limit of 65,536",
			file: func(n int) string { return `{"prompt":"a","x":{` + listOf(`"k":"[,"`, n) + `}}` },
		},
		{
			name: "keys in a string", limit: 65_536, refusal: "over the limit of 65,536 keys",
			file: func(n int) string { return `{"body":"{\"prompt\":\"a\",` + listOf(`\"k\":1`, n-1) + `}"}` },
		},
		{
			name: "hash ids", limit: 4_194_304, refusal: "data:1: this record has a list that is over the limit",
			file: func(n int) string {
				return fmt.Sprintf(`{"input_length":%d,"output_length":1,"hash_ids":[%s]}`, 512*n, listOf("1", n))
			},
		},
		{
			name: "calls", limit: 131_072, refusal: "over the limit of 131,072 calls",
			file: func(n int) string { return wekaSession(listOf(call, n)) },
		},
		{
			name: "sub-agents", limit: 16, refusal: "16 levels of sub-agents",
			file: func(n int) string {
				const subAgent = `{"t":0,"type":"subagent","requests":[`
				return wekaSession(strings.Repeat(subAgent, n) + call + strings.Repeat("]}", n))
			},
		},
		{
			name: "messages", limit: 4096, refusal: "over the limit of 4,096 messages",
			file: func(n int) string { return `{"conversations":[` + listOf(`{"from":"human","value":"a"}`, n) + `]}` },
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			rows, err := countRows(t, test.file(test.limit), importer.Options{})
			if rows == 0 || err != nil {
				t.Errorf("at the limit, got %d rows and %v", rows, err)
			}
			_, err = countRows(t, test.file(test.limit+1), importer.Options{})
			if err == nil || !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("past the limit, got %v, want %q", err, test.refusal)
			}
		})
	}
}

func TestWhatWouldGrowTooLargeIsRefused(t *testing.T) {
	const exchange = `{"from":"human","value":"a"},{"from":"gpt","value":"b"}`
	for refusal, content := range map[string]string{
		"data:2: this row is over the limit of 64 MiB": tableHeader + `1,2,3,"` + strings.Repeat("a\n", 33<<20),
		// Each of 1,024 requests has the system prompt of 1 MiB.
		"together they are over the limit of 1 GiB": fmt.Sprintf(`{"system":"%s","conversations":[%s]}`,
			strings.Repeat("s", 1<<20), listOf(exchange, 1024)),
	} {
		_, err := countRows(t, content, importer.Options{})
		if err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
}

func TestARecordWithTooManyKeysCanBeSkipped(t *testing.T) {
	const good = `{"prompt":"a"}` + "\n"
	rows, err := countRows(t, good+"{"+listOf(`"k":1`, 70_000)+"}\n"+good, importer.Options{SkipBadRows: true})
	if rows != 2 || err != nil {
		t.Errorf("got %d rows and %v, want 2", rows, err)
	}
}

func TestOnlyDelimitersOutsideQuotesCountAsCells(t *testing.T) {
	commas := strings.Repeat(",", 65_536)
	header := strings.Replace(tableHeader, "\n", ",note\n", 1)
	for i, note := range []string{
		`"` + commas + `"`, ` "` + commas + `"`, `"a""` + commas + `"""`, "\"a\n" + commas + `"`,
	} {
		fiveCells := "1,2,3,m," + note
		rows, err := countRows(t, header+strings.Repeat(fiveCells+commas[5:]+"\n", 2), importer.Options{})
		if rows != 2 || err != nil {
			t.Errorf("note %d: at the limit, got %d rows and %v", i, rows, err)
		}
		_, err = countRows(t, header+fiveCells+commas[4:]+"\n", importer.Options{})
		if err == nil || !strings.Contains(err.Error(), "65,536 cells") {
			t.Errorf("note %d: past the limit, got %v", i, err)
		}
	}
}

func TestAFaultDeepInALargeRecordHasItsOwnLine(t *testing.T) {
	session := `{"id":"s","block_size":64,"requests":[` + "\n" +
		strings.Repeat(`{"t":0,"in":1,"out":1},`+"\n", 20_000) +
		`{"t":0,"type":"subagent","requests":[` + "\n" + `{"t":0}]}]}`
	_, err := countRows(t, session, importer.Options{})
	const want = `data:20003: "in" is missing`
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
