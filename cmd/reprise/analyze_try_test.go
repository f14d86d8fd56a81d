package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

func TestGoldenPlanOfFixes(t *testing.T) {
	t.Parallel()
	const line = "analyze tried/llama --try"
	plan := filepath.Join(t.TempDir(), "fixes.yaml")
	got := runOnStoredInputs(t, line, plan)
	// The first message says how to run the plan.
	said, _, _ := strings.Cut(strings.ReplaceAll(got.stderr, plan, "fixes.yaml"), "\n")
	testenv.Golden(t, "analyze/try.txt", "$ reprise "+line+" fixes.yaml\n"+said+"\n")
	testenv.Golden(t, "analyze/try.yaml", string(testenv.Read(t, plan)))
}

func TestTryWritesNoPlanWithoutASetting(t *testing.T) {
	t.Parallel()
	plan := filepath.Join(t.TempDir(), "fixes.yaml")
	healthy := succeed(t, "analyze", testenv.Testdata("inputs/tried/llama-cache_off"), "--try", plan)
	wantText(t, healthy.stderr, "no finding has a setting to try")
	capture := exitWith(t, 1, "analyze", testenv.Testdata("inputs/capture"), "--try", plan)
	wantText(t, capture.stderr, "--try needs the engine's command")
	wantEmptyFolder(t, filepath.Dir(plan))
}

func TestAFindingOfAProfileIsTriedByAPlanWithoutKeys(t *testing.T) {
	const requestKey, engineKey = "wordsofthefirstkey", "wordsofthesecondkey"
	address := testenv.ReservedAddress(t)
	runs, tried := t.TempDir(), t.TempDir()
	succeed(t, "replay", smallWorkload(t), "--concurrency", "4", "--profile", "-o", runs,
		"--target", "a=http://"+address, "--api-key", requestKey, "--env", "HF_TOKEN="+engineKey,
		"--stop", "true "+requestKey, "--",
		"sh", "-c", "NOTE="+engineKey+" reprise sim --listen "+address+" --fault readback_sync")
	plan := filepath.Join(t.TempDir(), "fixes.yaml")
	said := succeed(t, "analyze", filepath.Join(runs, "a"), "--try", plan).stderr
	wantNoText(t, said+string(testenv.Read(t, plan)), requestKey, engineKey)
	wantText(t, said, "set ENGINE_KEY, HF_TOKEN, ENGINE_KEY_2, REPRISE_API_KEY and run")

	for _, name := range []string{"ENGINE_KEY", "HF_TOKEN", "ENGINE_KEY_2", "REPRISE_API_KEY"} {
		t.Setenv(name, engineKey)
	}
	succeed(t, "replay", "--plan", plan, "-o", tried)
	wantNoText(t, allFiles(t, tried), engineKey)
	compared := succeed(t, "compare", tried, "--json")
	wantEqual(t, "the fix", compared.query("fixes.0.[name,change,gain_of,measure]"),
		`["a-fix-readback_sync","without --fault","working_time","e2e.mean"]`)
	wantNoText(t, compared.query("fixes.0.gain"), "null")
	fixed := succeed(t, "analyze", filepath.Join(tried, "a-fix-readback_sync"), "--json")
	wantNoText(t, fixed.query("findings.#.id"), "readback_sync")
}
