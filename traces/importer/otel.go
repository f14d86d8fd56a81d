package importer

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

// spanLists has the keys under which the exports of OTLP, Tempo and Jaeger nest their spans, at one level or another.
var spanLists = []string{
	"resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans", "data", "trace", "result",
}

func init() {
	register(&format{
		name:  "OpenTelemetry",
		marks: func(o *object) bool { return holdsSpans(o, 0) },
		newReader: func(f *file, _ *object) (recordReader, error) {
			return &otel{file: f, clock: f.newClock(time.Nanosecond), jaegerClock: f.newClock(time.Microsecond)}, nil
		},
	})
}

// maxSpanNesting is how many levels of an export are searched for spans.
const maxSpanNesting = 6

// holdsSpans reports whether an object is a span, or an export of some signal.
func holdsSpans(o *object, depth int) bool {
	if isSpan(o) ||
		o.has("resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "resourceLogs", "resourceMetrics") {
		return true
	}
	inner := o.get(spanLists...)
	for first := range inner.Elements() {
		inner = first
		break
	}
	return inner.IsObject() && depth < maxSpanNesting && holdsSpans(o.item(inner), depth+1)
}

// isSpan knows a span as OTLP, Jaeger and the SDK's console exporter write it.
func isSpan(o *object) bool {
	hasID := o.has("spanId") || o.child("context").has("span_id")
	return hasID && (o.has("startTimeUnixNano") || o.has("startTime") && o.has("operationName", "attributes"))
}

// otel finds the spans in an export, and reads those that are calls of a model.
type otel struct {
	*file
	clock, jaegerClock *clock
}

func (r *otel) read(record *object) error { return r.readNested(record, 0) }

func (r *otel) readNested(o *object, depth int) error {
	if isSpan(o) {
		return r.readSpan(o)
	}
	if depth == maxSpanNesting {
		return nil
	}
	inner := o.get(spanLists...)
	if inner.IsObject() {
		return r.readNested(o.item(inner), depth+1)
	}
	if inner == nil && o.has("spanId", "traceId") {
		o.need("spanId", "startTimeUnixNano")
		return o.err()
	}
	return r.readEach(o, inner, func(item *object) error { return r.readNested(item, depth+1) })
}

func (r *otel) readSpan(o *object) error {
	a := newAttributes(o)
	ids := o
	if !o.has("spanId") {
		ids = o.child("context")
	}
	names := spanNames{
		trace:   hexID(ids.text("traceId")),
		id:      hexID(ids.text("spanId")),
		parent:  hexID(parentOf(o)),
		name:    o.text("name", "operationName"),
		session: a.name(sessionAttributes...),
	}
	kind := a.kind()
	if kind != callSpan {
		r.addSpan(names, kind, nil)
		r.passOver("spans that are not model calls")
		return nil
	}
	row := &traces.Row{Time: r.readTimes(o)}
	x := a.readCall(row)
	r.readFirstToken(o, a, row)
	readSpanStatus(o, a, &row.Reply)
	if o.err() != nil {
		return o.err()
	}
	r.addSpan(names, kind, row)
	return r.addLogged(row, x)
}

// hexID returns an id in hexadecimal digits. Protobuf's own JSON has it in base64.
func hexID(id string) string {
	if decoded, err := base64.StdEncoding.DecodeString(id); err == nil && strings.HasSuffix(id, "=") {
		return hex.EncodeToString(decoded)
	}
	return strings.ToLower(strings.TrimPrefix(id, "0x"))
}

func parentOf(span *object) string {
	for _, value := range span.list("references") {
		if reference := span.part(value); reference.text("refType") == "CHILD_OF" {
			return reference.text("spanID")
		}
	}
	return span.text("parentSpanId", "parent_id")
}

func (r *otel) readTimes(span *object) traces.Timing {
	if span.has("operationName") {
		timing := span.sentAt(r.jaegerClock, "startTime")
		timing.End = span.duration(time.Microsecond, "duration")
		return timing
	}
	timing := span.sentAt(r.clock, "startTimeUnixNano", "startTime")
	if span.text("endTimeUnixNano") != "0" { // Such a span never ended.
		timing.End = span.since(r.clock, timing, "endTimeUnixNano", "endTime")
	}
	return timing
}

// firstTokenEvents has the names of the events that instrumentations add as chunks arrive.
var firstTokenEvents = []string{
	"First Token Stream Event",
	"gen_ai.content.completion.chunk",
	"llm.content.completion.chunk",
}

// readFirstToken reads the TTFT, from an attribute or an event. vLLM's spans have the engine's own times too.
func (r *otel) readFirstToken(span *object, a *attributes, row *traces.Row) {
	row.Reply.Engine = traces.EngineTimings{
		Queue:   a.duration(time.Second, "gen_ai.latency.time_in_queue"),
		Prefill: a.duration(time.Second, "gen_ai.latency.time_in_model_prefill"),
		Decode:  a.duration(time.Second, "gen_ai.latency.time_in_model_decode"),
		Total:   a.duration(time.Second, "gen_ai.latency.e2e"),
	}
	if row.Reply.Engine.Total.Valid { // The span ends only when it is written.
		row.Time.End = row.Reply.Engine.Total
	}
	first := a.duration(time.Second, "gen_ai.latency.time_to_first_token", "gen_ai.response.time_to_first_chunk")
	first = cmp.Or(first, a.duration(time.Millisecond, "ai.response.msToFirstChunk"))
	for _, value := range span.list("events") {
		if first.Valid {
			break
		}
		if event := span.item(value); slices.Contains(firstTokenEvents, event.text("name")) {
			first = event.since(r.clock, row.Time, "timeUnixNano", "timestamp")
		}
	}
	setStreamTimes(row, first)
}

func readSpanStatus(span *object, a *attributes, reply *traces.Reply) {
	code := span.child("status").text("code", "status_code") + a.text("otel.status_code")
	failed := code == "2" || strings.HasSuffix(code, "ERROR") || a.has("error.type") || a.isTrue("error")
	if failed {
		setFailed(reply, a.text("http.response.status_code", "http.status_code", "error.type"))
	} else {
		setOutcome(reply, traces.OK, 0)
	}
}

// attributes is those of a span and of its events. They can be read as an object, by their names.
type attributes struct {
	*object
	// all has them under their names as they are written.
	all rawjson.Object
}

func newAttributes(span *object) *attributes {
	a := &attributes{object: span.part(nil)}
	for _, event := range span.list("events") {
		a.addAll(event.Object().Get("attributes"))
	}
	a.addAll(span.get("attributes", "tags"))
	return a
}

// addAll takes a list of keys and values, or an object.
func (a *attributes) addAll(list rawjson.Value) {
	add := func(name string, value rawjson.Value) {
		a.all = append(a.all, rawjson.Member{Name: name, Value: value})
		a.members = append(a.members, rawjson.Member{Name: a.file.keys.plain(name), Value: value})
	}
	for member := range list.Members() {
		add(member.Name, member.Value)
	}
	for element := range list.Elements() {
		pair := element.Object()
		add(pair.Get("key").String(), plainValue(pair.Get("value")))
	}
}

// plainValue returns one of OTLP's typed values as plain JSON.
func plainValue(typed rawjson.Value) rawjson.Value {
	if !typed.IsObject() {
		return typed
	}
	for member := range typed.Members() {
		values := member.Value.Object().Get("values")
		switch member.Name {
		case "arrayValue", "array_value":
			var elements []rawjson.Value
			for element := range values.Elements() {
				elements = append(elements, firstValue(plainValue(element), rawjson.Value("null")))
			}
			return rawjson.Array(elements...)
		case "kvlistValue", "kvlist_value":
			var members rawjson.Object
			for element := range values.Elements() {
				pair := element.Object()
				value := firstValue(plainValue(pair.Get("value")), rawjson.Value("null"))
				members = append(members, rawjson.Member{Name: pair.Get("key").String(), Value: value})
			}
			return members.Value()
		case "intValue", "int_value":
			// Protobuf's JSON quotes an integer of 64 bits.
			if number := rawjson.Value(member.Value.String()); rawjson.Valid(number) {
				return number
			}
			return member.Value
		case "type": // Jaeger names the type beside the value.
		default:
			return member.Value
		}
	}
	return nil
}
