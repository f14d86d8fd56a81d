// Command reprise records LLM traffic, replays it against inference engines,
// compares the runs, and explains GPU profiles.
//
// Each subcommand has a file here with its flags and its wiring. The logic is in the packages that it calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/reprise/reprise/cmd/reprise/internal/suggest"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	exitGate   = 3
)

func main() {
	ctx := context.Background()
	c := newConsole(os.Stdout, os.Stderr)
	args := os.Args[1:]
	if isStoppable(args) {
		ctx, c.hurry = watchSignals()
	} else {
		cleanUpOnSignal()
	}
	os.Exit(run(ctx, c, args))
}

// isStoppable reports whether the arguments name a command that ends by itself after a signal.
func isStoppable(args []string) bool {
	if len(args) == 0 {
		return false
	}
	cmd, ok := findCommand(args[0])
	return ok && cmd.stoppable
}

// usageError is a mistake in the command line.
type usageError struct{ error }

// gateError means that the command did its work, and that a gate failed.
type gateError struct{ error }

// usage returns a usageError with the message.
func usage(message string) error { return usageError{errors.New(message)} }

// run carries out a command line, and returns the exit status.
func run(ctx context.Context, c *console, args []string) int {
	switch {
	case len(args) == 0:
		printOverview(c.stderr)
		return exitUsage
	case args[0] == "help" && len(args) > 1:
		args = []string{args[1], "--help"}
	case args[0] == "--version":
		args = []string{"version"}
	case args[0] == "help" || args[0] == "--help" || args[0] == "-h":
		printOverview(c.stdout)
		return exitDone
	}
	cmd, ok := findCommand(args[0])
	if !ok {
		hint := suggest.Hint(args[0], append(commandNames(), "--help", "--version"))
		c.say(fmt.Sprintf("reprise: unknown command %q%s; `reprise --help` lists the commands", args[0], hint))
		return exitUsage
	}
	defer c.staging.Remove()
	if err := cmd.execute(ctx, c, args[1:]); err != nil {
		return reportError(c, cmd.name, err)
	}
	return exitDone
}

// reportError prints a command's error as one line, and returns the exit status for it.
func reportError(c *console, name string, err error) int {
	if _, ok := errors.AsType[usageError](err); ok {
		c.say(fmt.Sprintf("reprise %s: %v; see `reprise %s --help`", name, err, name))
		return exitUsage
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(pathErr, syscall.EPIPE) {
		// The program that read the output has seen enough, as head does, so there is nothing to say.
		return exitFailed
	}
	c.say(fmt.Sprintf("reprise %s: %s", name, strings.ReplaceAll(err.Error(), "\n", "; ")))
	if _, ok := errors.AsType[gateError](err); ok {
		return exitGate
	}
	return exitFailed
}

// printOverview lists the commands.
func printOverview(w io.Writer) {
	var text strings.Builder
	text.WriteString("reprise records LLM traffic, replays it against inference engines, says why one is slow,\n" +
		"and predicts what you will need.\n")
	text.WriteString("\nUsage: reprise COMMAND [FLAGS]\n\n")
	for _, cmd := range commands() {
		fmt.Fprintf(&text, "  %-11s %s\n", cmd.name, cmd.summary)
	}
	text.WriteString("\nStart with `reprise demo`. `reprise COMMAND --help` describes a command.\n")
	_, _ = io.WriteString(w, text.String())
}
