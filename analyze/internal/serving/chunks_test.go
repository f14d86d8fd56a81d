package serving

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/testenv"
)

func TestChunkTimesComeBackFromMemoryAndFromTheFile(t *testing.T) {
	streams := [][]time.Duration{{5, 3, 3, 1000 * time.Hour}, nil, {-7}, {time.Second, 2 * time.Second}}
	var store chunkStore
	var requests []*Request
	for i, times := range streams {
		requests = append(requests, &Request{chunks: store.add(times)})
		if i%2 == 0 {
			store.spill()
		}
	}
	for i, r := range requests {
		if got := slices.Collect(r.Chunks()); !slices.Equal(got, streams[i]) {
			t.Errorf("got %v, want %v", got, streams[i])
		}
	}
	testenv.Check(t, store.close())
}

func TestChunkTimesThatAreLostFailTheRun(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var run Run
	run.chunks.add([]time.Duration{1, 2})
	run.chunks.spill()
	if err := run.Close(); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
