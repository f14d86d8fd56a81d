package main

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/reprise/reprise/replay"
)

// startProgressBar draws a replay's progress until end is called. update only
// stores the counts, so a slow terminal cannot make a request late.
func startProgressBar(w io.Writer, name string, total int64) (update func(replay.Progress), end func()) {
	var latest atomic.Pointer[replay.Progress]
	latest.Store(&replay.Progress{})

	filler := mpb.BarStyle().Build()
	bars := mpb.New(mpb.WithOutput(w), mpb.WithWidth(30))
	bar, err := bars.Add(0,
		mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
			p := latest.Load()
			stats.Total, stats.Current = total, p.Finished+p.Skipped
			return filler.Fill(w, stats)
		}),
		mpb.PrependDecorators(decor.Name(name)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
			p := latest.Load()
			return fmt.Sprintf("%d/%d, %d in flight, %d failed, ", p.Finished, total, p.Sent-p.Finished, p.Failed)
		}), decor.Elapsed(decor.ET_STYLE_GO)),
	)
	if err != nil { // a replay does not need a bar
		return nil, bars.Shutdown
	}
	return func(p replay.Progress) { latest.Store(&p) }, func() {
		bar.Abort(true)
		bars.Wait()
	}
}
