package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/replay/internal/clock"
	"github.com/reprise/reprise/replay/internal/target"
	"github.com/reprise/reprise/traces"
)

const (
	// scrapeInterval is short beside a queue's life, and costs an engine little.
	scrapeInterval = time.Second
	// An engine is gone if it still is after goneDelay. A gateway can restart quicker.
	goneDelay = time.Second
)

// watch stores the engine's metrics and notices its death, until stop is called.
func (t *trial) watch(trialCtx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(trialCtx)
	var watching sync.WaitGroup
	watching.Go(func() { t.awaitDeath(ctx) })
	scrapes := t.checked.MetricsRoute != "" && t.runner.Shard.Index == 0 // the shards have one engine
	if scrapes {
		t.scrape(ctx)
		watching.Go(func() {
			for (clock.Portable{}).Until(ctx, time.Now().Add(scrapeInterval)) == nil {
				t.scrape(ctx)
			}
		})
	}
	return func() {
		cancel()
		watching.Wait()
		if scrapes && trialCtx.Err() == nil {
			t.scrape(trialCtx)
		}
	}
}

func (t *trial) scrape(ctx context.Context) {
	if sample, ok := t.host.server.Sample(ctx, t.checked.MetricsRoute); ok {
		if err := appendSample(layout.Folder(t.host.dir).Metrics(t.recorder.Manifest().Writer), sample); err != nil {
			t.abort(fmt.Errorf("writing the engine's metrics: %w", err))
		}
	}
}

// appendSample adds a line for [traces.Trace.EngineSamples].
func appendSample(path string, sample traces.EngineSample) error {
	if err := os.MkdirAll(filepath.Dir(path), layout.FolderMode); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, layout.FileMode)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(sample), file.Close())
}

// awaitDeath asks after the engine only when a request has failed, since some
// engines do work to answer.
func (t *trial) awaitDeath(ctx context.Context) {
	var died <-chan struct{}
	if t.host.process != nil {
		died = t.host.process.Died()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-died:
			t.abort(target.ErrEngineGone)
			return
		case <-t.suspicion:
			gone := t.host.isGone(ctx)
			if (clock.Portable{}).Until(ctx, time.Now().Add(goneDelay)) == nil && gone && t.host.isGone(ctx) {
				t.abort(target.ErrEngineGone)
				return
			}
		}
	}
}

func (t *trial) suspect() {
	select {
	case t.suspicion <- struct{}{}:
	default:
	}
}
