package replay

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/link"
	"github.com/reprise/reprise/traces"
)

// conversations returns two conversations of three turns, which share a system prompt.
func conversations(fields string) (rows []traces.Row) {
	for i, name := range []string{"Ann", "Bob"} {
		said := []string{name + strings.Repeat(" asks", 60), name + strings.Repeat(" adds", 30), name + " ends"}
		for turn := range said {
			rows = append(rows, chat(time.Duration(10*turn+i)*time.Second, fields, said[:turn+1]...))
		}
	}
	return rows
}

func hashesOnly(rows []traces.Row) []traces.Row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].Request.Body = nil
		rows[i].Request.Omitted = traces.OmittedByPolicy
	}
	return rows
}

// idealShare returns the share of the input tokens that a perfect cache would hit, going by the hashes of the rows.
func idealShare(rows []traces.Row) float64 {
	var cache link.Cache
	var reused, input int64
	for _, row := range rows {
		reused += cache.Add(&row).Value
		input += row.Reply.Usage.Input.Value
	}
	return float64(reused) / float64(input)
}

func TestCachePolicies(t *testing.T) {
	tools := `"tools":[{"type":"function","function":{"name":"f","description":"` +
		strings.Repeat("does ", 100) + `","parameters":{}}}],`
	for name, rows := range map[string][]traces.Row{
		"text":   conversations(""),
		"tools":  conversations(tools),
		"hashes": hashesOnly(conversations("")),
	} {
		s := on("openai", Options{Cache: CacheAsIs})
		share := func(policy Cache) float64 {
			s.Cache = policy
			return cachedShare(s.succeed(t, rows...))
		}
		cold := share(CacheAsIs)
		again := share(CacheAsIs)
		first := share(CacheFresh)
		second := share(CacheFresh)
		none := share(CacheNone)
		if cold < 0.6 || again != 1 || math.Abs(first-cold) > 0.02 || math.Abs(second-first) > 0.005 || none > 0.05 {
			t.Errorf("%s: as-is %.3f and again %.3f; fresh %.3f and again %.3f; none %.3f",
				name, cold, again, first, second, none)
		}
	}
}

func TestClonesShareOnlyTheSystemPrompt(t *testing.T) {
	for name, rows := range map[string][]traces.Row{
		"text":   conversations(""),
		"hashes": hashesOnly(conversations("")),
	} {
		s := on("openai", Options{Loads: []float64{3}})
		run := s.succeed(t, rows...)
		for _, row := range run[1:] {
			// The system prompt is about 50 tokens, and a first turn over 110.
			cached := row.Reply.Usage.Cached.Value
			opens := len(row.Order.DependsOn) == 0
			if opens && (cached < 40 || cached > 60) || !opens && cached < 100 {
				t.Errorf("%s: %s had %d of %d tokens cached", name, row.ID, cached, row.Reply.Usage.Input.Value)
			}
		}
		got := cachedShare(run)
		ideal := idealShare(run)
		if len(run) != 18 || math.Abs(got-ideal) > 0.06 {
			t.Errorf("%s: %d rows had %.3f cached, and their hashes say %.3f", name, len(run), got, ideal)
		}
	}
}

func TestScaleKeepsTheSharing(t *testing.T) {
	s := on("openai", Options{Scale: 0.25})
	run := s.succeed(t, withoutText(0, 2000, 1, 2, 3, 4), withoutText(time.Second, 40_000, 1, 2, 3, 9),
		withoutText(2*time.Second, 8), traces.Row{ID: "empty", Time: withoutText(time.Minute, 0).Time})
	usage := run[1].Reply.Usage
	if usage.Input.Value != 10_000 || usage.Output.Value != 2 || usage.Cached.Value < 3*128-2 ||
		usage.Cached.Value > 3*128+2 || math.Abs(idealShare(run)-cachedShare(run)) > 0.001 {
		t.Errorf("got %+v, want 10,000 tokens in and 2 out, with three blocks of 128 cached", usage)
	}
	s.says(t, "1 of 3 requests are shorter than the chat template", "hold no body, hashes or input length: 1")
}

func TestPrimeSendsOnlyHistoryFromBeforeTheTrace(t *testing.T) {
	midway := slices.Delete(conversations(""), 0, 1) // without Ann's first turn
	for name, rows := range map[string][]traces.Row{"text": midway, "hashes": hashesOnly(midway)} {
		s := on("openai", Options{})
		cold := cachedShare(s.succeed(t, rows...))
		s.Prime = true
		run := s.succeed(t, rows...)
		first := run[0]
		if len(run) != 6 || first.Trial.Phase != traces.PhaseWarmup || first.Trial.SourceID != "10s" ||
			first.Reply.Usage.Output.Value != 1 || cachedShare(run) < cold+0.05 {
			t.Errorf("%s: %d rows, %.3f cached against %.3f; the first is %+v",
				name, len(run), cachedShare(run), cold, first)
		}
		sent := s.engine.measured()
		if name == "text" && (strings.Contains(sent[5].body.Raw, "adds") ||
			!strings.Contains(sent[5].body.Raw, `"content":"recorded"`)) {
			t.Errorf("the history is %s", sent[5].body)
		}
	}
}

func TestLiveRepliesReachEveryLaterTurn(t *testing.T) {
	for name, rows := range map[string][]traces.Row{
		"text":   conversations(""),
		"hashes": hashesOnly(conversations("")),
	} {
		s := on("openai", Options{Timing: TimingCausal, LiveReplies: true})
		run := s.succeed(t, rows...)
		// Probes follow the trial, and have one message each.
		turns := slices.DeleteFunc(
			s.engine.received,
			func(r received) bool { return r.body.Get("messages.#").Int() < 3 },
		)
		last := turns[len(turns)-1].body
		live := strings.Repeat("live ", 7)
		if got := last.Get(`messages.#(role=="assistant")#.content`).Raw; got != `["`+live+`","`+live+`"]` {
			t.Errorf("%s: the last turn has the replies %s", name, got)
		}
		got, want := run[3].Reply.Usage.Input.Value, rows[4].Reply.Usage.Input.Value
		if name == "hashes" && got != want {
			t.Errorf("a second turn has %d tokens, want %d", got, want)
		}
	}
}
