package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/replay/internal/prose"
	"github.com/reprise/reprise/traces"
)

// These bound the texts that calibration has counted. Counting through a reply's usage makes the engine do work.
const (
	maxTokenizerQuestions = 1000
	maxUsageQuestions     = 100
)

// twoTurnProbe is a format for two questions with a reply of one token between them.
const twoTurnProbe = `{"messages":[{"role":"user","content":%q},{"role":"assistant","content":"a"},` +
	`{"role":"user","content":%[1]q}],"max_tokens":1}`

// calibrate measures cache marks and made-up prompts in the engine's own tokens, as far as the trace needs them.
func (p *Preflight) calibrate(ctx context.Context) error {
	if p.needs.Salted && len(p.needs.Recorded) > 0 {
		if err := p.measureMark(ctx); err != nil {
			return err
		}
	}
	if len(p.needs.MadeUp) == 0 {
		return nil
	}
	var dialect traces.Dialect
	for _, recorded := range p.needs.MadeUp {
		dialect = p.SyntheticDialect(recorded)
		if err := p.measureTemplate(ctx, dialect); err != nil {
			return err
		}
	}
	// The rest is measured once, on the last of those routes.
	if dialect == traces.OpenAIChat {
		if err := p.measureTurn(ctx); err != nil {
			return err
		}
	}
	return p.measureWords(ctx, dialect)
}

// measureMark sets MarkTokens, by sending one prompt without a mark and with one.
func (p *Preflight) measureMark(ctx context.Context) error {
	pr := newProbe(p.probeRoute, greeting)
	plainTokens, err := p.countInput(ctx, pr)
	if err != nil {
		return err
	}
	pr.Salted = true
	marked, err := p.send(ctx, pr)
	if err != nil {
		return err
	}
	if plainTokens != 0 {
		p.MarkTokens = max(0, marked.Reply.Usage.Input.Value-plainTokens)
	}
	return nil
}

// measureTemplate sets the TemplateTokens of a dialect, unless they are known.
func (p *Preflight) measureTemplate(ctx context.Context, dialect traces.Dialect) error {
	if p.TemplateTokens[dialect] != 0 {
		return nil
	}
	tokens, err := p.countInput(ctx, newProbe(dialect, prose.Opening))
	p.TemplateTokens[dialect] = tokens
	return err
}

// measureTurn sets TurnTokens. They stay 0 if the engine refuses a second turn.
func (p *Preflight) measureTurn(ctx context.Context) error {
	const replyTokens = 1
	tokens, err := p.countInput(ctx, probeWithBody(traces.OpenAIChat, fmt.Sprintf(twoTurnProbe, prose.Opening)))
	p.TurnTokens = max(0, tokens-p.TemplateTokens[traces.OpenAIChat]-replyTokens)
	return ignoreRefusal(err)
}

// measureWords calibrates Prose on the engine's tokenizer route, or failing that on the usage of its replies.
func (p *Preflight) measureWords(ctx context.Context, dialect traces.Dialect) error {
	byTokenizer := func(text string) (int64, error) { return p.tokenize(ctx, text) }
	byUsage := func(text string) (int64, error) { return p.countInput(ctx, newProbe(dialect, text)) }
	writer, err := prose.Calibrate(byTokenizer, maxTokenizerQuestions)
	reportsUsage := p.TemplateTokens[dialect] > 0
	if err != nil && reportsUsage {
		writer, err = prose.Calibrate(byUsage, maxUsageQuestions)
	}
	switch {
	case err == nil:
		p.Prose = writer
	case errors.Is(err, prose.ErrNoCounts) || isRefusal(err):
		p.addNote(
			"made-up prompts could not be measured on the engine's tokenizer, " +
				"so each word was assumed to be one token")
	default:
		return err
	}
	return nil
}

// tokenize counts the tokens of a text on the engine's tokenizer route. Every failure is [prose.ErrNoCounts].
func (p *Preflight) tokenize(ctx context.Context, text string) (int64, error) {
	tokenizer := p.Kind.Tokenizer
	if tokenizer.Route == "" {
		return 0, prose.ErrNoCounts
	}
	body := rawjson.Object{}.
		With("model", rawjson.Quote(p.ModelFor(p.needs.Model))).
		With(tokenizer.Field, rawjson.Quote(text))
	got, err := p.server.query(ctx, tokenizer.Route, body.Value())
	if err != nil || got.status != http.StatusOK {
		return 0, prose.ErrNoCounts
	}
	count := gjson.GetBytes(got.body, tokenizer.Path).Int()
	if count <= 0 {
		return 0, prose.ErrNoCounts
	}
	return count, nil
}
