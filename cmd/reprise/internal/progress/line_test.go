package progress

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/cmd/reprise/internal/progress/progresstest"
)

// onScreen runs a test on a fake clock, with the line of a terminal of 50 columns.
func onScreen(t *testing.T, test func(*testing.T, *Line, *progresstest.Screen)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		screen := &progresstest.Screen{}
		test(t, NewLine(screen, func() int { return 50 }), screen)
	})
}

func TestATaskShowsAfterASecondAndLeavesNothing(t *testing.T) {
	onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
		task := line.Begin("reading prod", nil)
		screen.WantAfter(t, 900*time.Millisecond, "")
		screen.WantAfter(t, 100*time.Millisecond, "reading prod (1s)")
		screen.WantAfter(t, 64*time.Second, "reading prod (1m5s)")
		task.End()
		screen.WantAfter(t, 0, "")
		task.End()
		screen.WantAfter(t, time.Minute, "")
	})
}

func TestManyShortTasksShowToo(t *testing.T) {
	onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
		for range 3 {
			task := line.Begin("an earlier step", nil)
			time.Sleep(600 * time.Millisecond)
			task.End()
		}
		defer line.Begin("step 4", nil).End()
		screen.WantAfter(t, 300*time.Millisecond, "step 4 (0s)")
	})
}

func TestTheNewestTaskShowsUntilItEnds(t *testing.T) {
	onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
		defer line.Begin("comparing", func() string { return "" }).End()
		time.Sleep(3 * time.Second)
		download := line.Begin("downloading", func() string { return Bytes(999e6, 2e9) })
		screen.WantAfter(t, 2*time.Second, "downloading: 49% of 2.0 GB (2s)")
		download.End()
		screen.WantAfter(t, time.Second, "comparing (6s)")
	})
}

func TestOtherOutputStaysWhole(t *testing.T) {
	onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
		defer line.Begin("a task with a long name", nil).End()
		output := line.Above(screen)
		time.Sleep(2 * time.Second)
		_, _ = fmt.Fprint(output, "warning\n")
		screen.WantAfter(t, 0, "warning\n")
		screen.WantAfter(t, time.Second, "warning\na task with a long name (3s)")
		_, _ = fmt.Fprint(output, "half of")
		screen.WantAfter(t, 5*time.Second, "warning\nhalf of")
		_, _ = fmt.Fprint(output, " a row\n")
		screen.WantAfter(t, time.Second, "warning\nhalf of a row\na task with a long name (9s)")
	})
}

func TestOutputFromManyGoroutinesStaysWhole(t *testing.T) {
	onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
		var working sync.WaitGroup
		for range 8 {
			working.Go(func() {
				defer line.Begin("working", nil).End()
				time.Sleep(2 * time.Second)
				_, _ = fmt.Fprintln(line.Above(screen), "done")
			})
		}
		working.Wait()
		screen.WantAfter(t, time.Minute, strings.Repeat("done\n", 8))
	})
}

func TestAPagerGetsTheTerminalToItself(t *testing.T) {
	onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
		defer line.Begin("listing", nil).End()
		screen.WantAfter(t, 2*time.Second, "listing (2s)")
		var pipe strings.Builder
		_, _ = fmt.Fprint(line.Piped(&pipe), "a row\n")
		screen.WantAfter(t, time.Minute, "")
		if pipe.String() != "a row\n" {
			t.Errorf("the pipe got %q", pipe.String())
		}
	})
}

func TestTheLineNeverWrapsOrActsOnTheTerminal(t *testing.T) {
	for _, test := range []struct{ name, howFar, want string }{
		{"reading " + strings.Repeat("x", 60), Requests(5, 1000), "reading xxxxxxxxxxx...: 0% of 1,000 requests (1s)"},
		{"reading " + strings.Repeat("表", 30), "", "reading " + strings.Repeat("表", 16) + "... (1s)"},
		{"reading", strings.Repeat("y", 60), "reading: " + strings.Repeat("y", 40)},
		{"reading a\nb\x1b[2J", "c\rd", "reading a b\uFFFD[2J: c d (1s)"},
	} {
		onScreen(t, func(t *testing.T, line *Line, screen *progresstest.Screen) {
			defer line.Begin(test.name, func() string { return test.howFar }).End()
			screen.WantAfter(t, time.Second, test.want)
		})
	}
}
