package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/describe"
	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/traces"
)

const chatPath = "/v1/chat/completions"

// textPolicy keeps the text, less its secrets. Files hold short prompts more
// often than traffic does, so its blocks are half a capture's.
var textPolicy = describe.Policy{Key: link.PublicKey(), BlockBytes: link.BlockBytes / 2, KeepText: true, MaxBodyBytes: maxRecordBytes}

// The plain names of what a record may hold beside a request's own fields.
var (
	wrapperKeys = []string{"body", "request", "requestbody", "payload"}
	promptKeys  = []string{"prompt", "input", "textinput", "text"}
	replyKeys   = []string{"output", "response", "completion"}
)

func holdsPrompt(o *object) bool {
	prompt := o.get(promptKeys...)
	_, numberErr := parseCount(prompt.String(), '.')
	return o.get(wrapperKeys...).IsObject() || o.get("messages").IsArray() || prompt.IsArray() || numberErr != nil
}

// prompts reads records that hold text: OpenAI batch lines, request bodies, and
// bare prompts such as LMCache's.
type prompts struct {
	*file
	clock *clock
	// timeKey is empty if the first record has no time.
	timeKey string
}

func (p *prompts) read(o *object) error {
	if p.clock == nil {
		p.findTime(o)
	}
	if !holdsPrompt(o) {
		return errors.New("it has no request body, messages or prompt")
	}
	var timing traces.Timing
	var err error
	if key := cmp.Or(p.timeKey, "timestamp"); p.TimeColumn != NoColumn && (p.timeKey != "" || o.has(key)) {
		if timing, err = p.clock.read(o.text(key)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	sessionKeys := usualNames[sessionField]
	if p.SessionColumn != "" {
		sessionKeys = []string{plainName(p.SessionColumn)}
	}
	var input, output traces.Optional[int64]
	if counts := o.child("usage"); counts.raw != nil {
		input, output = counts.count(countKeys(inputField)...), counts.count(countKeys(outputField)...)
	}
	input, output = cmp.Or(o.count(countKeys(inputField)...), input), cmp.Or(o.count(countKeys(outputField)...), output)
	reply := o.get(replyKeys...)
	extra := slices.Concat(sessionKeys, replyKeys, countKeys(inputField), countKeys(outputField), []string{p.timeKey, "usage", "id"})
	path, body := requestIn(o, extra, cmp.Or(output, estimatedTokens(reply.String())))
	if o.err() != nil {
		return o.err()
	}
	row, err := promptRow(path, body, reply.String())
	if err != nil {
		return err
	}
	row.Time, row.Order.SessionHint = timing, cmp.Or(o.text(sessionKeys...), row.Order.SessionHint)
	if usage := &row.Reply.Usage; input.Valid {
		usage.Input, usage.InputEstimated = input, false
	}
	if usage := &row.Reply.Usage; output.Valid {
		usage.Output, usage.OutputEstimated = output, false
	}
	return p.add(row)
}

// countKeys leaves out "input" and "output", which here are text.
func countKeys(kind field) []string { return usualNames[kind][:len(usualNames[kind])-1] }

func (p *prompts) findTime(first *object) {
	var names []string
	for _, member := range first.members {
		names = append(names, member.Name)
	}
	var unit time.Duration
	if l := p.findColumns(names); l.at[timeField] >= 0 {
		p.timeKey, unit = names[l.at[timeField]], l.units[timeField]
	} else if p.TimeColumn != NoColumn {
		p.timeKey = plainName(p.TimeColumn)
	}
	p.clock = p.newClock(unit, '.')
}

// requestIn returns a body of its own. extra names the keys that are not part of one.
func requestIn(o *object, extra []string, output traces.Optional[int64]) (path string, body []byte) {
	if o.get(wrapperKeys...).IsObject() {
		inner := o.child(wrapperKeys...)
		return cmp.Or(o.text("url", "path", "endpoint"), pathFor(inner)), slices.Clone(inner.raw)
	}
	// Without a model or a list of messages, it is a prompt and not a body.
	if prompt := o.get(promptKeys...); !o.has("messages") && prompt.IsString() && (!o.has("model") || o.has(replyKeys...) || !o.has("prompt", "input")) {
		return chatPath, chatBody(o.text("model"), nil, append([]byte(`{"role":"user","content":`), string(prompt)+"}"...), cmp.Or(o.count("maxtokens"), output))
	}
	body = []byte{'{'}
	for _, member := range o.members {
		if !slices.Contains(extra, member.Name) {
			body = append(append(body, o.raw[member.Start:member.End]...), ',')
		}
	}
	body[len(body)-1] = '}'
	return pathFor(o), body
}

// pathFor goes by the fields that only one API has.
func pathFor(body *object) string {
	switch {
	case body.has("messages") && body.has("system"):
		return "/v1/messages"
	case body.has("messages"):
		return chatPath
	case body.has("prompt"):
		return "/v1/completions"
	case body.has("encodingformat", "dimensions"):
		return "/v1/embeddings"
	case body.has("input"):
		return "/v1/responses"
	default:
		return ""
	}
}

// chatBody takes tools as a JSON list or nil, and messages as JSON objects with commas between.
func chatBody(model string, tools, messages []byte, maxTokens traces.Optional[int64]) []byte {
	body := []byte(`{`)
	if model != "" {
		body = append(gjson.AppendJSONString(append(body, `"model":`...), model), ',')
	}
	if tools != nil {
		body = slices.Concat(body, []byte(`"tools":`), tools, []byte(","))
	}
	body = slices.Concat(body, []byte(`"messages":[`), messages, []byte(`],"stream":true`))
	if maxTokens.Valid {
		body = fmt.Appendf(body, `,"max_tokens":%d`, max(1, maxTokens.Value))
	}
	return append(body, '}')
}

func appendMessage(to []byte, role, content string) []byte {
	to = append(to, `{"role":"`+role+`","content":`...)
	return append(gjson.AppendJSONString(to, content), '}')
}

func estimatedTokens(text string) traces.Optional[int64] {
	return traces.Optional[int64]{Value: wire.EstimateTokens(int64(len(text))), Valid: text != ""}
}

// promptRow describes a request that has no response, except perhaps the reply's text.
func promptRow(address string, body []byte, reply string) (*traces.Row, error) {
	u, err := url.Parse(address)
	if err != nil || address == "" || !rawjson.Parse(body).IsObject() {
		return nil, errors.New("its body has no messages, prompt or input, or its URL is not valid")
	}
	dialect, ok := wire.Route(http.MethodPost, u.Path)
	if !ok {
		return nil, fmt.Errorf("%s is not a route that takes a prompt", quoted(u.Path))
	}
	var message []byte
	if reply != "" {
		message = appendMessage(nil, wire.RoleAssistant, reply)
	}
	row := textPolicy.Parse(describe.Request{Dialect: dialect, URL: u, Body: body}).RowWithoutResponse(message)
	if row.Reply.Usage.Output = estimatedTokens(reply); reply != "" {
		row.Reply.Usage.OutputEstimated, row.Reply.TextBytes = true, traces.Some(int64(len(reply)))
	}
	return row, nil
}
