package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/workload"
	"github.com/reprise/reprise/traces"
	"github.com/reprise/reprise/traces/importer"
)

// input says how a command reads traces of other formats.
type input struct{ importer.Options }

// defineInput declares the flags of an input.
func defineInput(flags *pflag.FlagSet) *input {
	in := &input{}
	workload.DefineInput(flags, &in.Options)
	return in
}

// isSet reports whether any of the flags was given. A suggested command would then need them too.
func (in *input) isSet() bool {
	return in.Options != importer.Options{}
}

// open reads the trace, of any format, at a local path or an S3 address. The caller closes it.
func (in *input) open(ctx context.Context, c *console, path string) (*traces.Trace, error) {
	local, err := c.fetch(ctx, path, false)
	if err != nil {
		return nil, err
	}
	defer c.progress.Begin("reading", readingOf(path)).End()
	trace, err := importer.Open(local, in.Options)
	if errors.Is(err, traces.ErrNoTrace) {
		return nil, fmt.Errorf("%w; if it holds runs, name one of them", err)
	}
	return trace, err
}

// readingOf says how far the reading of a path is. It names the path itself if it cannot tell.
func readingOf(path string) func() string {
	return func() string { return cmp.Or(progress.Reading(), path) }
}
