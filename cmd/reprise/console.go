package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"

	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// console is a command's connection to its user. Results go to stdout, and
// everything else to stderr.
type console struct {
	stdout, stderr io.Writer
	// style is how reports are written to stdout.
	style page.Style
	// progress says what a slow command is doing. It is nil, and shows nothing, unless stderr is a terminal.
	progress *progress.Line
	// arguments are those of the command that is running.
	arguments []string
	// staging holds the local copies of remote inputs.
	staging *staging
	// hurry ends when the user insists on stopping.
	hurry context.Context
	// onListening, unless nil, is called when a server is ready for requests.
	onListening func()
}

// defaultColumns is the width of a terminal that does not state one.
const defaultColumns = 80

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{
		stdout:  stdout,
		stderr:  stderr,
		hurry:   context.Background(),
		staging: &staging{},
		style:   page.Style{Terminal: isTerminal(stdout) && os.Getenv("NO_COLOR") == ""},
	}
	if file, ok := stderr.(*os.File); ok && isTerminal(file) {
		c.showProgress(func() int { return columnsOf(file) })
	}
	return c
}

// showProgress gives stderr a progress line, and keeps the line out of the way of both streams.
func (c *console) showProgress(columns func() int) {
	c.progress = progress.NewLine(c.stderr, columns)
	c.stderr = c.progress.Above(c.stderr)
	switch {
	case isTerminal(c.stdout):
		c.stdout = c.progress.Above(c.stdout)
	case !isRegularFile(c.stdout):
		c.stdout = c.progress.Piped(c.stdout)
	}
}

func columnsOf(terminal *os.File) int {
	columns, _, err := term.GetSize(int(terminal.Fd()))
	if err != nil || columns == 0 {
		return defaultColumns
	}
	return columns
}

func isRegularFile(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// say writes text to stderr as one printable line. It names a remote input by its address, and not by its copy.
func (c *console) say(text string) {
	_, _ = fmt.Fprintln(c.stderr, human.Printable(c.staging.shown(text)))
}

func (c *console) warn(warnings ...string) {
	for _, warning := range warnings {
		c.say("warning: " + warning)
	}
}

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_./:=+,-]+$`)

// shellLine is a command of reprise that can be pasted.
func shellLine(args []string) string { return "reprise " + shellWords(args...) }

func shellWords(args ...string) string {
	var words []string
	for _, arg := range args {
		if !shellSafe.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return human.Printable(strings.Join(words, " "))
}

// sayRedacted says how many credentials were kept out of a trace, unless there were none.
func (c *console) sayRedacted(credentials int64) {
	if credentials > 0 {
		c.say("credentials removed, or replaced by stand-ins: " + human.Count(credentials))
	}
}
