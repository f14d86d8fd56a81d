package target

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/traces"
)

// raisedLimits lists the limits that are tried, in order, when a route refuses a low one. The Responses API wants 16
// tokens, and a reasoning model may fail a request that ends while it thinks.
var raisedLimits = []int64{16, 128, 1024}

// routeField is a field of the requests on one route.
type routeField struct {
	route traces.Dialect
	field string
}

// isInvalid reports whether the engine refused a probe for what its body holds.
func isInvalid(err error) bool {
	return hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity)
}

// negotiate sends a probe. While the engine calls it invalid, it takes out what the error names, or else all that is
// optional, and sends it again. Once that succeeds, it puts back all that the engine takes, and what remains is left
// out of all later requests. If nothing helps, nothing is learned. An invalid request costs no tokens.
func (p *Preflight) negotiate(ctx context.Context, pr probe) (*traces.Row, error) {
	known := len(p.Refusals)
	// unproven lists the places in p.Refusals of those that may be wrong.
	var unproven []int
	row, err := p.sendAndRemember(ctx, pr)
	cause := err
	for isInvalid(err) {
		message := messageOf(err)
		suspects, areNamed := p.suspectsIn(pr, message)
		if len(suspects) == 0 {
			break
		}
		if !areNamed && !namesLimit(message) {
			cause = err // The earlier errors were about fields that have been dealt with.
		}
		first := len(p.Refusals)
		p.Refusals = append(p.Refusals, suspects...)
		row, err = p.sendAndRemember(ctx, pr)
		isProven := areNamed && len(suspects) == 1 && messageOf(err) != message
		for i := first; i < len(p.Refusals) && !isProven; i++ {
			unproven = append(unproven, i)
		}
	}
	if err != nil {
		p.Refusals = p.Refusals[:known]
		if isInvalid(err) {
			return nil, cause
		}
		return nil, err
	}
	row, err = p.putBack(ctx, pr, row, unproven)
	if err != nil {
		return nil, err
	}
	return row, p.checkTopPAlone(ctx, pr, known)
}

// sendAndRemember is sendAsIs, and notes the values that the engine took.
func (p *Preflight) sendAndRemember(ctx context.Context, pr probe) (*traces.Row, error) {
	row, err := p.sendAsIs(ctx, pr)
	if err != nil {
		return nil, err
	}
	for _, field := range compose.OptionalFields(row.Request.Dialect, row.Request.Body) {
		key := routeField{row.Request.Dialect, field.Name}
		if variant := compose.Variant(field.Value); !slices.Contains(p.accepted[key], variant) {
			p.accepted[key] = append(p.accepted[key], variant)
		}
	}
	return row, nil
}

// suspectsIn returns what to take out of a probe next, given the engine's message. areNamed is false if the message
// pointed to none of them.
func (p *Preflight) suspectsIn(pr probe, message string) (suspects []compose.Refusal, areNamed bool) {
	request, err := p.compose(pr)
	if err != nil {
		return nil, false
	}
	words := wordsOf(message)
	var all, named []compose.Refusal
	for _, field := range compose.OptionalFields(request.Dialect, request.Body) {
		suspect := compose.Refusal{Route: request.Dialect, Field: field.Name}
		if !compose.IsLabel(field.Name) && field.Name != compose.MinTokens {
			suspect.Only = compose.Variant(field.Value)
		}
		all = append(all, suspect)
		if slices.Contains(words, field.Name) {
			named = append(named, suspect)
		}
	}
	if len(named) == 0 && namesLimit(message) {
		named = p.limitSuspects(request)
	}
	if len(named) > 0 {
		return named, true
	}
	return all, false
}

// limitSuspects returns the next thing to try about the limit of a request: its other name, and then a higher value.
func (p *Preflight) limitSuspects(request *compose.Request) []compose.Refusal {
	route := request.Dialect
	if route == traces.OpenAIChat && !p.Refuses(route, compose.MaxTokens) {
		return []compose.Refusal{{Route: route, Field: compose.MaxTokens}}
	}
	for _, limit := range raisedLimits {
		if request.MaxTokens.Valid && request.MaxTokens.Value < limit {
			return []compose.Refusal{{Route: route, Below: limit}}
		}
	}
	return nil
}

// putBack sends a probe without each of the unproven refusals in turn, and forgets those that it does not need. It
// returns the row of the last try that succeeded, which is the given one if none did.
func (p *Preflight) putBack(ctx context.Context, pr probe, row *traces.Row, unproven []int) (*traces.Row, error) {
	forgotten := 0
	for _, place := range unproven {
		at := place - forgotten
		before := p.Refusals
		p.Refusals = slices.Delete(slices.Clone(before), at, at+1)
		fuller, err := p.sendAndRemember(ctx, pr)
		if ignoreRefusal(err) != nil {
			return nil, err
		}
		if err != nil {
			p.Refusals = before
			continue
		}
		row = fuller
		forgotten++
	}
	return row, nil
}

// checkTopPAlone finds out whether temperature or top_p, which a probe has just lost, is refused only beside the other.
// The refusals from the given place on are that probe's.
func (p *Preflight) checkTopPAlone(ctx context.Context, pr probe, first int) error {
	others := map[string]string{compose.Temperature: compose.TopP, compose.TopP: compose.Temperature}
	var lost []int
	for i := first; i < len(p.Refusals); i++ {
		if others[p.Refusals[i].Field] != "" {
			lost = append(lost, i)
		}
	}
	if len(lost) != 1 {
		return nil
	}
	refusal := &p.Refusals[lost[0]]
	before := *refusal
	*refusal = compose.Refusal{Route: before.Route, Field: others[before.Field]}
	_, err := p.sendAndRemember(ctx, pr)
	if err != nil {
		*refusal = before
		return ignoreRefusal(err)
	}
	*refusal = compose.Refusal{Route: before.Route, Field: compose.TopP, Beside: compose.Temperature}
	return nil
}

// messageOf returns the engine's own words for the failure of a probe, or "" for any other error.
func messageOf(err error) string {
	if failed, ok := errors.AsType[*probeError](err); ok {
		return failed.message
	}
	return ""
}

// wordsOf splits a message into the words that could be names of fields.
func wordsOf(message string) []string {
	return strings.FieldsFunc(message, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

func namesLimit(message string) bool { return slices.ContainsFunc(wordsOf(message), compose.IsLimit) }
