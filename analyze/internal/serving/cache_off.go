package serving

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/engine"
)

func init() { register("cache_off", findCacheOff) }

func findCacheOff(j *judge) *Finding {
	evidence, isSure := j.showCacheOff()
	if evidence == "" || j.cutsSpoilCache() || j.lostToAttribution != nil {
		return nil
	}
	lost := recomputed{}
	for _, r := range j.Run.Requests {
		if r.Succeeded && r.Reusable.Value >= minReuse {
			lost[r] = r.Reusable.Value
		}
	}
	if !j.matters(lost) {
		return nil
	}
	f := j.priceRecomputing(lost)
	f.Title = "The prefix cache is off"
	f.fix.ReusesAll = true
	f.Evidence = fmt.Sprintf("%s %d requests repeated earlier prompts, and the engine recomputed %s.",
		evidence, len(lost), j.describeLoss(lost))
	usesMessagesAPI := slices.ContainsFunc(j.Run.Requests, func(r *Request) bool { return r.usesMessagesAPI })
	if usesMessagesAPI && !j.Run.keptText && !j.isCacheSetOff() {
		f.Evidence += " An engine that keeps Claude Code's attribution block would look the same. " +
			"The trace has only hashes, which leave that block out."
	}
	if !isSure {
		f.Title = "The prefix cache is off, or too small to keep any prompt until it is reused"
		f.Advice = "To tell which, give analyze the engine's log with --log. Then turn the cache on, " +
			"or give it more memory."
		return f
	}
	if !j.isCacheOn() {
		f.Changes = j.changes("cache_off", engine.Need{})
	}
	otherwise := "Turn on the engine's prefix cache. If it is on, look for requests or a gateway that turn it off."
	f.Advice = adviseChanges(f.Changes, otherwise)
	if j.Kind.CacheSwitch != "" && (len(f.Changes) == 0 || f.Changes[0].Current == "") {
		f.Advice += fmt.Sprintf(" A request can also turn the cache off with %q: false.", j.Kind.CacheSwitch)
	}
	return f
}

// isCacheOn reports whether the setup says that the engine has a prefix cache.
func (j *judge) isCacheOn() bool { return j.Setup.PrefixCaching != nil && *j.Setup.PrefixCaching }

// isCacheSetOff reports whether the setup says that it has none.
func (j *judge) isCacheSetOff() bool { return j.Setup.PrefixCaching != nil && !*j.Setup.PrefixCaching }

// anyCached reports whether the engine's counts or its metrics show a token that came from its cache.
func (j *judge) anyCached() bool {
	hits := j.metrics.PrefixHitShare
	return hits != nil && *hits > 0 || slices.ContainsFunc(j.Run.Requests, func(r *Request) bool {
		return r.Cached.Value > 0
	})
}

// surelyHeld returns the tokens that the engine's cache holds, if it has one. Even one that is too small holds the
// longest prompt.
func (j *judge) surelyHeld() int64 {
	holds := valueOf(j.Setup.KVTokens) / 2
	for _, r := range j.Run.Requests {
		if r.Succeeded {
			holds = max(holds, r.Input)
		}
	}
	return holds
}

// showCacheOff says what shows that the engine reuses no prompt. evidence is empty if nothing does. Unless isSure is
// set, a cache that is far too small would look the same.
func (j *judge) showCacheOff() (evidence string, isSure bool) {
	if j.anyCached() {
		return "", false
	}
	if j.isCacheSetOff() {
		return "The engine's settings turn prefix caching off.", true
	}
	holds := j.surelyHeld()
	var tested, sure int
	for _, r := range j.Run.Requests {
		if !r.testsCache() {
			continue
		}
		tested++
		if r.reuse.needed <= holds || j.Kind.MatchesAnyPrefix {
			sure++
		}
	}
	switch {
	case sure >= minRepeats:
		return "The engine reported no cached token, even for prompts that any cache would still have held.", true
	case tested >= minRepeats && !j.isCacheOn():
		return "The engine reported no cached token.", false
	default:
		return "", false
	}
}
