package engine

import (
	"testing"

	"github.com/reprise/reprise/traces"
)

func TestARunWithoutAStoredSetupGoesByItsLatestLaunch(t *testing.T) {
	launchedWith := func(batch string) traces.Manifest {
		launch := &traces.Launch{Command: []string{"vllm", "serve", "model", "--max-num-seqs", batch}}
		return traces.Manifest{Engine: traces.Engine{Name: "vllm", Launch: launch}}
	}
	setup := StoredSetup([]traces.Manifest{launchedWith("4"), launchedWith("16")})
	if setup.MaxBatch == nil || *setup.MaxBatch != 16 {
		t.Errorf("got %+v, want a batch of 16", setup)
	}
}
