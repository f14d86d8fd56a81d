package narrator

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/replay"
)

const barColumns = 30

// progressBar draws a trial's progress from a goroutine of its own.
type progressBar struct {
	// total is the number of requests, or zero if that is not known.
	total  int64
	latest atomic.Pointer[replay.Progress]

	display *mpb.Progress
	bar     *mpb.Bar
}

// startProgressBar puts a bar on the terminal. It returns nil if it cannot, since a replay does not need one.
func startProgressBar(terminal io.Writer, name string, total int64) *progressBar {
	b := &progressBar{total: total, display: mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(barColumns))}
	b.latest.Store(&replay.Progress{})
	counts := decor.Any(func(decor.Statistics) string { return b.counts() })
	bar, err := b.display.Add(0, b.filler(),
		mpb.PrependDecorators(decor.Name(name)),
		mpb.AppendDecorators(counts, decor.Elapsed(decor.ET_STYLE_GO)))
	if err != nil {
		b.display.Shutdown()
		return nil
	}
	b.bar = bar
	return b
}

// filler draws the bar itself from the latest counts, or nothing if the total is not known.
func (b *progressBar) filler() mpb.BarFiller {
	if b.total == 0 {
		return mpb.NopStyle().Build()
	}
	style := mpb.BarStyle().Build()
	return mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
		p := b.latest.Load()
		stats.Total = b.total
		stats.Current = min(b.total, p.Finished+p.Skipped)
		return style.Fill(w, stats)
	})
}

// counts returns the text between the bar and the elapsed time.
func (b *progressBar) counts() string {
	p := b.latest.Load()
	finished := fmt.Sprintf("%d/%d", p.Finished, b.total)
	if b.total == 0 {
		finished = fmt.Sprintf("%d done", p.Finished)
	}
	return fmt.Sprintf("%s, %d in flight, %s, ", finished, p.Sent-p.Finished, human.Failed(p.Failed, p.RateLimited))
}

// update only stores the counts, so that a slow terminal cannot make a request late.
func (b *progressBar) update(p replay.Progress) { b.latest.Store(&p) }

// end erases the bar, and returns once it is gone.
func (b *progressBar) end() {
	b.bar.Abort(true)
	b.display.Wait()
}
