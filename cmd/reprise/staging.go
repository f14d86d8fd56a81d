package main

import (
	"context"

	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/remote"
	"github.com/reprise/reprise/cmd/reprise/internal/s3sync"
)

// staging holds the console's copies of what lives in S3.
type staging struct{ s3sync.Staging }

// shown gives the copies in a text their S3 addresses.
func (s *staging) shown(text string) string { return s.Shown(text) }

// fetch returns a local path as it is, and for an S3 address the path of a copy.
// The copy of a run has its profiles and logs only if withProfiles is set.
func (c *console) fetch(ctx context.Context, path string, withProfiles bool) (string, error) {
	if !remote.Is(path) {
		return path, nil
	}
	ctx, task := c.beginTransfer(ctx, "downloading "+path)
	defer task.End()
	return c.staging.Fetch(ctx, path, withProfiles)
}

// beginTransfer begins a task that shows how far the S3 transfers of the returned context are.
func (c *console) beginTransfer(ctx context.Context, name string) (context.Context, *progress.Task) {
	ctx, meter := remote.WithMeter(ctx)
	return ctx, c.progress.Begin(name, func() string { return progress.Bytes(meter.Bytes()) })
}
