package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/progress/progresstest"
	"github.com/reprise/reprise/internal/testenv"
)

// startSlowCommand starts a command that warns after 3 seconds, prints a result after 6, and ends after 9.
func startSlowCommand(t *testing.T, c *console) {
	t.Helper()
	work := func(_ context.Context, c *console, _ []string) error {
		time.Sleep(3 * time.Second)
		c.warn("it is slow")
		time.Sleep(3 * time.Second)
		_, err := fmt.Fprintln(c.stdout, "the result")
		time.Sleep(3 * time.Second)
		return err
	}
	cmd := command{doing: "working", define: func(*pflag.FlagSet) action { return work }}
	go func() {
		if err := cmd.execute(t.Context(), c, nil); err != nil {
			t.Error(err)
		}
	}()
}

func TestProgressStaysOutOfAFileAndGivesWayToAPipe(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "result"))
	testenv.Check(t, err)
	for stdout, afterResult := range map[io.Writer]string{file: "working (8s)", &lockedBuffer{}: ""} {
		synctest.Test(t, func(t *testing.T) {
			screen := &progresstest.Screen{}
			c := newConsole(stdout, screen)
			c.showProgress(func() int { return defaultColumns })
			startSlowCommand(t, c)
			screen.WantAfter(t, 2*time.Second, "working (2s)")
			screen.WantAfter(t, 3*time.Second, "warning: it is slow\nworking (5s)")
			screen.WantAfter(t, 3*time.Second, "warning: it is slow\n"+afterResult)
			screen.WantAfter(t, time.Minute, "warning: it is slow\n")
		})
	}
	testenv.Check(t, file.Close())
	wantEqual(t, "the file", string(testenv.Read(t, file.Name())), "the result\n")
}

func TestThereIsNoProgressWithoutATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var both lockedBuffer
		startSlowCommand(t, newConsole(&both, &both))
		time.Sleep(time.Minute)
		wantEqual(t, "the output", both.String(), "warning: it is slow\nthe result\n")
	})
}
