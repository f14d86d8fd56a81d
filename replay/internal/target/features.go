package target

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compose"
	"github.com/reprise/reprise/replay/internal/prose"
	"github.com/reprise/reprise/traces"
)

const (
	// cacheProbeTokens is the length of the prompt that tests the cache. It spans several blocks of any usual one.
	cacheProbeTokens = 300

	tokenIDsProbe = `{"prompt":[300,301],"max_tokens":1}`
)

// checkTools fails if the trace offers tools, and the engine refuses them.
func (p *Preflight) checkTools(ctx context.Context) error {
	offersTools := p.needs.Tools || p.needs.Samples.offerTools()
	if !offersTools || !p.Serves(traces.OpenAIChat) {
		return nil
	}
	dialect := traces.OpenAIChat
	if p.isHosted() && !slices.Contains(p.workingRoutes, dialect) {
		return nil // The route that the trace takes is tried with its other fields.
	}
	tools := rawjson.Object{}.With("tools", compose.ProbeTools(dialect))
	_, err := p.send(ctx, probeWithSettings(dialect, tools))
	if !isRefusal(err) {
		return err
	}
	// Neither of these refuses tools. One token may be too few for a tool parser, and the trace may not need chat.
	if hasStatus(err, http.StatusOK, http.StatusNotFound) {
		return nil
	}
	return fmt.Errorf("the trace offers tools, and %w%s", err, adviceFor(p.Kind.Settings.Tools))
}

// checkTokenIDs fails if the trace has prompts of token ids, and the engine refuses them.
func (p *Preflight) checkTokenIDs(ctx context.Context) error {
	if !p.needs.TokenIDs || !p.Serves(traces.OpenAICompletions) {
		return nil
	}
	_, err := p.send(ctx, probeWithBody(traces.OpenAICompletions, tokenIDsProbe))
	if isRefusal(err) {
		return fmt.Errorf("the trace has prompts of token ids, and %w", err)
	}
	return err
}

// checkCache sends one prompt twice, salted as the trace's will be, and notes if the second does not hit the cache. If
// the replay wants no hits, it only finds out whether the engine takes the salt.
func (p *Preflight) checkCache(ctx context.Context) error {
	if p.probeRoute == "" || wire.Embeds(p.probeRoute) {
		return nil
	}
	if p.isHosted() {
		return nil // It bills the probe, and caches no prompt of under a thousand tokens.
	}
	pr := newProbe(p.probeRoute, p.Prose.Write(prose.Outline{Salt: rand.Uint64(), End: cacheProbeTokens}))
	pr.Salted = p.needs.Salted
	pr.Salt = rand.Uint64()
	// A refusal is ignored, since the engine's context may be smaller than the probe.
	_, err := p.send(ctx, pr)
	if err != nil || p.needs.Unique {
		return ignoreRefusal(err)
	}
	repeated, err := p.send(ctx, pr)
	if err != nil {
		return ignoreRefusal(err)
	}
	p.SawCacheHit = repeated.Reply.Usage.Cached.Value > 0
	p.server.countsCached = p.server.countsCached || p.SawCacheHit
	p.noteCacheMiss(repeated.Reply.Usage.Cached)
	return nil
}

// noteCacheMiss adds a note unless some tokens of a repeated prompt were cached.
func (p *Preflight) noteCacheMiss(cached traces.Optional[int64]) {
	if cached.Value > 0 {
		return
	}
	setting := p.Kind.Settings.CachedTokens
	switch {
	case cached.Valid:
		p.addNote(
			fmt.Sprintf("the engine served none of a repeated prompt of %d tokens from its cache", cacheProbeTokens))
	case setting != "":
		p.addNote("the engine reports no cached tokens" + adviceFor(setting))
	default:
		p.addNote("the engine reports no cached tokens, so its cache hits are unknown")
	}
}
