package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

func init() {
	register(&format{
		name: "Langfuse",
		marks: func(o *object) bool {
			for first := range o.get("observations", "data").Elements() {
				return isObservation(o.item(first))
			}
			return isObservation(o)
		},
		newReader: func(f *file, _ *object) (recordReader, error) {
			return &langfuse{file: f, clock: f.newClock(0)}, nil
		},
		inTables: true,
	})
}

func isObservation(o *object) bool {
	hasOwnKey := o.lists("usageDetails") || o.lists("parentObservationId") || o.lists("modelParameters")
	return o.lists("type", "startTime") && (hasOwnKey || o.text("type") == "GENERATION")
}

var observationKinds = map[string]spanKind{
	"GENERATION": callSpan, "EMBEDDING": callSpan, "TOOL": toolSpan, "AGENT": agentSpan,
}

// langfuse reads Langfuse's observations: one a record, or those of a trace or of a page of its API together.
type langfuse struct {
	*file
	clock *clock
}

func (l *langfuse) read(record *object) error {
	list := record.get("observations", "data")
	if !list.IsArray() {
		return l.readObservation(record, "")
	}
	session := cmp.Or(record.name("sessionId"), record.child("trace").name("sessionId"))
	return l.readEach(record, list, func(o *object) error { return l.readObservation(o, session) })
}

func (l *langfuse) readObservation(o *object, session string) error {
	o.need("type")
	names := spanNames{
		trace:   o.name("traceId"),
		id:      o.name("id"),
		parent:  o.name("parentObservationId"),
		name:    o.text("name"),
		session: cmp.Or(o.name("sessionId", "traceSessionId"), session),
	}
	kind := observationKinds[strings.ToUpper(o.text("type"))]
	if kind != callSpan && o.err() == nil {
		l.addSpan(names, kind, nil)
		l.passOver("observations that are not model calls")
		return nil
	}

	// Its createdAt is when it was stored, and the unit of its latency depends on the export.
	row := &traces.Row{Time: o.sentAt(l.clock, "startTime")}
	row.Time.End = o.since(l.clock, row.Time, "endTime")
	row.Reply.Usage = langfuseUsage(o)
	setStreamTimes(row, o.since(l.clock, row.Time, "completionStartTime"))
	setOutcome(&row.Reply, traces.OK, 0)
	if strings.EqualFold(o.text("level"), "ERROR") {
		setFailed(&row.Reply, "")
	}
	x := langfuseText(o, row)
	if o.err() != nil {
		return o.err()
	}
	l.addSpan(names, kind, row)
	return l.addLogged(row, x)
}

func langfuseText(o *object, row *traces.Row) exchange {
	attributes := o.child("metadata").child("attributes")
	pydantic := attributes.child("model_request_parameters")
	request := &loggedRequest{
		model:    o.name("model", "providedModelName"),
		settings: o.nested("modelParameters"),
		tools: slices.Concat(attributes.list("gen_ai.tool.definitions"), o.child("metadata").list("tools"),
			pydantic.list("function_tools"), pydantic.list("output_tools")),
	}
	isNamedEmbedding := strings.Contains(strings.ToLower(o.text("name")+request.model), "embed")
	if strings.EqualFold(o.text("type"), "EMBEDDING") || isNamedEmbedding && row.Reply.Usage.Output.Value == 0 {
		request.route = embeddingsRoute
		row.Request.Dialect = traces.OpenAIEmbeddings
	}
	request.takeInput(o.cell("input"))
	row.Request.Model = request.model
	x := request.exchange()
	x.reply = takeResponse(row, o.child("output"))
	if x.reply == nil {
		x.reply = replyMessage(o.cell("output"))
	}
	if x.reply != nil {
		row.Reply.ToolCalls = traces.Some(countToolCalls(x.reply))
	}
	return x
}

// langfuseUsage reads the token counts. Langfuse keeps each kind of token apart, so the input is the sum of the kinds
// with that word in their names. Where the total says that they are already within it, they are not added.
func langfuseUsage(o *object) traces.Usage {
	details := o.child("usageDetails")
	if written := o.text("usageDetails"); details.raw == nil && !isMissing(written) {
		details = o.part(fromPython(written)) // ClickHouse writes a map much as Python does.
		if !details.raw.IsObject() {
			o.fail(fmt.Errorf("usageDetails: %s is not JSON", quoted(written)))
		}
	}
	if len(details.members) == 0 {
		details = o.child("usage")
	}
	if len(details.members) == 0 {
		details = o
	}
	if unit := cmp.Or(o.text("unit"), o.child("usage").text("unit")); unit != "" && unit != "TOKENS" {
		return traces.Usage{}
	}
	var usage traces.Usage
	switch {
	case details == o:
		usage.Input = o.count("inputUsage", "promptTokens")
		usage.Output = o.count("outputUsage", "completionTokens")
	case details.has("input", "output"):
		usage = sumKinds(details)
	default:
		usage = wire.ReadUsage(details.raw)
	}
	if usage.Input.Value == 0 && usage.Output.Value == 0 { // That is how Langfuse shows counts that it lacks.
		return traces.Usage{}
	}
	return usage
}

func sumKinds(details *object) traces.Usage {
	usage := traces.Usage{Input: details.count("input"), Output: details.count("output")}
	isWithin := details.count("total") == traces.Some(usage.Input.Value+usage.Output.Value)
	for _, member := range details.members {
		name := member.Name
		isInput := strings.Contains(name, "input") || strings.Contains(name, "cache")
		isReasoning := strings.Contains(name, "reasoning") || strings.Contains(name, "thought")
		isOutput := strings.Contains(name, "output") || isReasoning
		if name == "input" || name == "output" || !isInput && !isOutput || strings.Contains(name, "cost") {
			continue
		}
		n := details.count(name)
		sum := &usage.Output
		switch {
		case isInput && (strings.Contains(name, "cached") || strings.Contains(name, "cacheread")):
			usage.Cached = n
			sum = &usage.Input
		case isInput:
			sum = &usage.Input
		case isReasoning:
			usage.Reasoning = n
		}
		if !isWithin && n.Valid {
			*sum = traces.Some(sum.Value + n.Value)
		}
	}
	if usage.Cached.Value > usage.Input.Value {
		usage.Input = traces.Some(usage.Input.Value + usage.Cached.Value)
	}
	// What only the total counts was generated, as with a provider's own usage.
	if rest := details.count("total").Value - usage.Input.Value; usage.Input.Valid && rest > usage.Output.Value {
		usage.Output = traces.Some(rest)
	}
	return usage
}
