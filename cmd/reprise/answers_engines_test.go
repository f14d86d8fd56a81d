//go:build !race

// These tests spend their time in the engines, where the race detector sees nothing.

package main

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
	"github.com/reprise/reprise/traces"
)

func TestAModelCutToTwoLayersLosesOnLlamaServer(t *testing.T) {
	t.Parallel()
	var rows []traces.Row
	for i := range 6 {
		row := chatRow(int64(i + 1))
		row.Reply.Usage.Output = traces.Some[int64](2)
		rows = append(rows, row)
	}
	trace := testenv.Record(t, rows...)
	whole := replayTimed(t, trace, "slow", testenv.LlamaServerOf(t, testenv.WholeSmolLM), 2*time.Second)
	cut := replayTimed(t, trace, "fast", testenv.LlamaServerOf(t, testenv.CutSmolLM), time.Second)
	for _, runs := range [][]string{{whole, cut}, {cut, whole}} {
		got := wantUnsound(t, "fast got 0 of 8 simple questions right, while slow got 8 of 8", runs...)
		wantEqual(t, "that the work was equal", got.query("equal_work"), "true")
		wantAgreement(t, got, 0, 8)
	}
}

func TestCopiesOfAModelOfRandomWeightsAreNotCalledBroken(t *testing.T) {
	t.Parallel()
	captured := testenv.LlamaServer(t)
	trace := t.TempDir()
	proxy := launchCapture(t, captured, trace)
	for i := range 12 {
		const settings = `"max_tokens":24,"temperature":1`
		body := fmt.Sprintf(`{"messages":[{"role":"user","content":"read file %d"}],%s}`, i, settings)
		call{url: proxy.url + chatPath, body: body}.mustSend(t)
	}
	proxy.interrupt()

	runs := t.TempDir()
	succeed(t, "replay", trace, "--concurrency", "1", "-o", runs,
		"--target", "a="+captured, "--target", "b="+testenv.LlamaServer(t), "--target", "ollama="+testenv.Ollama(t))
	all := succeed(t, "compare", "--json", runs)
	wantEqual(t, "the faults", all.query("runs.#.unsound_answers|@ugly"), "[[],[],[]]")
	wantAgreement(t, all, 8, 8)
	againstCapture := succeed(t, "compare", "--json", trace, filepath.Join(runs, "b"))
	wantEqual(t, "the faults against the capture", againstCapture.query("runs.1.unsound_answers"), "[]")
}
