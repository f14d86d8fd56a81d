package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// modelsVariable names the folder in which .ci/run leaves the models that were trained.
const modelsVariable = "REPRISE_TEST_MODELS"

// The forms of SmolLM2-135M-Instruct.
const (
	WholeSmolLM = "smollm-f16.gguf"
	// CutSmolLM has only the first two layers, so it is quick and writes nonsense.
	CutSmolLM = "smollm-cut2.gguf"
)

// LlamaServerOf runs llama.cpp's server with a form of SmolLM2, and returns its URL.
func LlamaServerOf(tb testing.TB, model string) string {
	tb.Helper()
	path := filepath.Join(os.Getenv(modelsVariable), model)
	if _, err := os.Stat(path); err != nil {
		missing(tb, "needs "+model+" in $"+modelsVariable+"; .ci/run shows how to make it")
	}
	address := ReservedAddress(tb)
	words := append(LlamaCommand(tb, address), "-c", "2048")
	words[slices.Index(words, "-m")+1] = path
	words[slices.Index(words, "--alias")+1] = "smollm"
	startServer(tb, exec.CommandContext(tb.Context(), words[0], words[1:]...), "http://"+address+"/health")
	return "http://" + address
}
