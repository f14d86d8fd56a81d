package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// logShape is a kind of log to import.
type logShape struct {
	name string
	// start and end go around the records, and between them.
	start, between, end string
	// record is what is logged of a request. Its verbs take its number, its session, its date, its Unix time in
	// nanoseconds, and a text of 4 KB.
	record string
}

var logShapes = []logShape{
	{
		name: "Claude Code",
		record: `{"type":"user","uuid":"u%[1]d","parentUuid":"a%[1]d","sessionId":"s%[2]d","timestamp":%[3]q,` +
			`"message":{"content":%[5]q}}` + "\n" + `{"type":"assistant","uuid":"a%[1]d","parentUuid":"u%[1]d",` +
			`"sessionId":"s%[2]d","timestamp":%[3]q,"message":{"id":"m%[1]d","model":"m","usage":{"input_tokens":1000,` +
			`"cache_read_input_tokens":20000,"output_tokens":100}}}` + "\n",
	},
	{
		name:    "OTLP, as one document",
		start:   `{"resourceSpans":[`,
		between: ",",
		end:     "]}",
		record: `{"scopeSpans":[{"spans":[{"traceId":"%032[2]x","spanId":"%016[1]x","name":"chat",` +
			`"startTimeUnixNano":"%[4]d","endTimeUnixNano":"%[4]d","attributes":[` +
			`{"key":"gen_ai.usage.input_tokens","value":{"intValue":"1000"}},` +
			`{"key":"gen_ai.prompt.0.role","value":{"stringValue":"user"}},` +
			`{"key":"gen_ai.prompt.0.content","value":{"stringValue":%[5]q}}]}]}]}`,
	},
	{
		name: "LiteLLM",
		record: `{"id":"r%[1]d","call_type":"acompletion","trace_id":"s%[2]d","startTime":%[3]q,"endTime":%[3]q,` +
			`"prompt_tokens":1000,"completion_tokens":100,"messages":[{"role":"user","content":%[5]q}]}` + "\n",
	},
	{
		name: "Envoy",
		record: `{"x-request-id":"r%[1]d","session.id":"s%[2]d","start_time":%[3]q,"duration":1500,"response_code":200,` +
			`"gen_ai.request.model":"m","gen_ai.usage.input_tokens":1000,"gen_ai.usage.output_tokens":100,` +
			`"user-agent":%.900[5]q}` + "\n",
	},
}

// format returns what is logged of the nth request.
func (s logShape) format(n int) string {
	const turnsInSession = 20
	at := time.Date(2026, 1, 1, 0, 0, n, 0, time.UTC)
	text := strings.Repeat(fmt.Sprintf("word %010d ", n), 256)
	return fmt.Sprintf(s.record, n, n/turnsInSession, at.Format(time.RFC3339), at.UnixNano(), text)
}

func (s logShape) write(w io.Writer, requests int) {
	_, _ = io.WriteString(w, s.start+s.format(0))
	for n := 1; n < requests; n++ {
		_, _ = io.WriteString(w, s.between+s.format(n))
	}
	_, _ = io.WriteString(w, s.end)
}

// importLogs measures convert on logs of a gigabyte, beside a quarter as much.
func (b *bench) importLogs() error {
	const size = 1_000_000_000
	for _, shape := range logShapes {
		requests := size / len(shape.format(0))
		quarter, err := b.convertAndInspect(shape.write, requests/4)
		if err != nil {
			return err
		}
		full, err := b.convertAndInspect(shape.write, requests)
		if err != nil {
			return err
		}
		fmt.Printf("  %s, 1 GB with %d requests: %.0f s and %.0f MB; %.1f times the time of a quarter, and %.2f times "+
			"its memory\n", shape.name, requests, full.convert.wall.Seconds(), full.convert.megabytes,
			float64(full.convert.wall)/float64(quarter.convert.wall), full.convert.megabytes/quarter.convert.megabytes)
	}
	return nil
}
