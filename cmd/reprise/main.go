// Command reprise records LLM traffic, replays it against inference engines,
// compares the runs, and explains GPU profiles.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	exitGate   = 3
)

// command is one subcommand.
type command struct {
	name, arguments, summary string
	// details and examples are shown by --help.
	details, examples string
	// stoppable commands end by themselves after the first signal.
	stoppable bool
	// define declares the flags, and returns what to run once they are parsed.
	define func(*pflag.FlagSet) action
}

type action func(ctx context.Context, c *console, args []string) error

func commands() []command {
	return []command{demoCommand(), captureCommand(), convertCommand(), generateCommand(), inspectCommand(), replayCommand(), compareCommand(), analyzeCommand(), simCommand(),
		versionCommand(), completionCommand()}
}

func findCommand(name string) (cmd command, ok bool) {
	all := commands()
	if i := slices.IndexFunc(all, func(cmd command) bool { return cmd.name == name }); i >= 0 {
		return all[i], true
	}
	return cmd, false
}

func main() {
	ctx, c, args := context.Background(), newConsole(os.Stdout, os.Stderr), os.Args[1:]
	if len(args) > 0 {
		if cmd, _ := findCommand(args[0]); cmd.stoppable {
			ctx, c.hurry = watchSignals()
		}
	}
	os.Exit(run(ctx, c, args))
}

// watchSignals ends the first context at the first signal, and the second at
// the next. A third signal ends the process.
func watchSignals() (stop, hurry context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not end a server
	stop, onFirst := context.WithCancel(context.Background())
	hurry, onSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		onFirst()
		<-signals
		onSecond()
		signal.Stop(signals)
	}()
	return stop, hurry
}

// usageError is a mistake in the command line.
type usageError struct{ error }

// gateError is a job that was done, and a gate that failed.
type gateError struct{ error }

func usage(message string) error { return usageError{errors.New(message)} }

// run returns the exit status.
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
		c.say(fmt.Sprintf("reprise: unknown command %q%s; `reprise --help` lists the commands", args[0], suggestion(args[0], append(commandNames(), "--help", "--version"))))
		return exitUsage
	}
	defer c.staging.remove()
	err := cmd.execute(ctx, c, args[1:])
	if _, ok := errors.AsType[usageError](err); ok {
		c.say(fmt.Sprintf("reprise %s: %v; see `reprise %s --help`", cmd.name, err, cmd.name))
		return exitUsage
	}
	if err != nil {
		c.say(fmt.Sprintf("reprise %s: %s", cmd.name, strings.ReplaceAll(err.Error(), "\n", "; ")))
		if _, ok := errors.AsType[gateError](err); ok {
			return exitGate
		}
		return exitFailed
	}
	return exitDone
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	return flags
}

func (cmd command) execute(ctx context.Context, c *console, args []string) error {
	flags := newFlagSet()
	act := cmd.define(flags)
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		if flags.HasFlags() {
			cmd.details += "\n\nFlags:\n" + strings.TrimRight(flags.FlagUsagesWrapped(110), "\n")
		}
		_, err = fmt.Fprintf(c.stdout, "Usage: reprise %s\n\n%s\n\nExamples:\n%s\n", strings.TrimSpace(cmd.name+" "+cmd.arguments), cmd.details, cmd.examples)
		return err
	}
	if err != nil {
		return cmd.explainFlagError(err)
	}
	if err := refuseOtherURLs(flags); err != nil {
		return err
	}
	own := *c
	own.arguments = args
	return act(ctx, &own, flags.Args())
}

func printOverview(w io.Writer) {
	var text strings.Builder
	text.WriteString("reprise records LLM traffic, replays it against inference engines, and explains GPU profiles.\n\nUsage: reprise COMMAND [FLAGS]\n\n")
	for _, cmd := range commands() {
		fmt.Fprintf(&text, "  %-11s %s\n", cmd.name, cmd.summary)
	}
	text.WriteString("\nStart with `reprise demo`. `reprise COMMAND --help` describes a command.\n")
	_, _ = io.WriteString(w, text.String())
}
