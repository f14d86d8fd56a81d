package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/progress"
	"github.com/reprise/reprise/cmd/reprise/internal/suggest"
)

// helpColumns is the width at which help wraps the descriptions of flags.
const helpColumns = 110

// command is one subcommand.
type command struct {
	name string
	// arguments follows the name in the usage line.
	arguments string
	// summary is its line in the list of commands.
	summary string
	// details and examples are shown by --help.
	details, examples string
	// headings has, by the name of a flag, the heading under which help lists it and those after it.
	headings map[string]string
	// doing names its work on the progress line, where no step of it has a name of its own. It is empty for a command
	// that serves, or that is always quick.
	doing string
	// stoppable is set if the command ends by itself once a signal has ended its context.
	stoppable bool
	// define declares the flags, and returns what to run once they are parsed.
	define func(*pflag.FlagSet) action
}

// action does a command's work. It gets the arguments that are not flags.
type action func(ctx context.Context, c *console, args []string) error

// commands returns every command, in the order in which help lists them.
func commands() []command {
	return []command{
		demoCommand(),
		captureCommand(),
		convertCommand(),
		generateCommand(),
		inspectCommand(),
		replayCommand(),
		compareCommand(),
		analyzeCommand(),
		predictCommand(),
		simCommand(),
		versionCommand(),
		completionCommand(),
	}
}

func findCommand(name string) (command, bool) {
	for _, cmd := range commands() {
		if cmd.name == name {
			return cmd, true
		}
	}
	return command{}, false
}

func commandNames() []string {
	var names []string
	for _, cmd := range commands() {
		names = append(names, cmd.name)
	}
	return names
}

// exampleLines indents command lines as help shows them.
func exampleLines(lines ...string) string { return "  " + strings.Join(lines, "\n  ") }

// newFlagSet returns a set that prints nothing, and keeps its flags in the order of their declaration.
func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	return flags
}

// execute parses the arguments that follow the command's name, and runs the command or prints its help.
func (cmd command) execute(ctx context.Context, c *console, args []string) error {
	flags := newFlagSet()
	act := cmd.define(flags)
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return cmd.printHelp(c.stdout, flags)
	}
	if err != nil {
		return cmd.explainFlagError(err)
	}
	if err := checkDestinations(flags); err != nil {
		return err
	}
	if cmd.doing != "" {
		defer c.progress.Begin(cmd.doing, progress.Reading).End()
	}
	// The console is copied because the demo runs several commands at once.
	own := *c
	own.arguments = args
	return act(ctx, &own, flags.Args())
}

func (cmd command) printHelp(w io.Writer, flags *pflag.FlagSet) error {
	synopsis := strings.TrimSpace(cmd.name + " " + cmd.arguments)
	body := cmd.details
	for _, group := range cmd.groupFlags(flags) {
		body += "\n\n" + group.heading + ":\n" + strings.TrimRight(group.FlagUsagesWrapped(helpColumns), "\n")
	}
	_, err := fmt.Fprintf(w, "Usage: reprise %s\n\n%s\n\nExamples:\n%s\n", synopsis, body, cmd.examples)
	return err
}

// flagGroup is the flags that help lists under one heading.
type flagGroup struct {
	heading string
	*pflag.FlagSet
}

func (cmd command) groupFlags(flags *pflag.FlagSet) []flagGroup {
	var groups []flagGroup
	flags.VisitAll(func(flag *pflag.Flag) {
		if heading := cmd.headings[flag.Name]; heading != "" || len(groups) == 0 {
			groups = append(groups, flagGroup{cmp.Or(heading, "Flags"), newFlagSet()})
		}
		shown := *flag
		if flag.Value.Type() == "bool" {
			shown.Value = plainSwitch{flag.Value}
		}
		groups[len(groups)-1].AddFlag(&shown)
	})
	return groups
}

// plainSwitch hides the method by which pflag knows a switch, so that help does not add "[=true|false]" to its name.
type plainSwitch struct{ pflag.Value }

// explainFlagError makes a usage error of a parser's. For an unknown flag it suggests the nearest known one, which
// also catches a long flag that was given one dash.
func (cmd command) explainFlagError(err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageError{err}
	}
	dashes := "-"
	typed := unknown.GetSpecifiedShortnames()
	if typed == "" {
		dashes = "--"
		typed = unknown.GetSpecifiedName()
	}
	// The message leaves out the value, which may be a key.
	name, _, _ := strings.Cut(typed, "=")
	return usage("unknown flag " + dashes + name + suggest.Hint("--"+name, cmd.flagNames()))
}

// flags returns the command's flags, --help included.
func (cmd command) flags() []*pflag.Flag {
	flags := newFlagSet()
	cmd.define(flags)
	flags.Bool("help", false, "describe the command")
	var all []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) { all = append(all, flag) })
	return all
}

// flagNames returns the long name of each flag, with its dashes.
func (cmd command) flagNames() []string {
	var names []string
	for _, flag := range cmd.flags() {
		names = append(names, "--"+flag.Name)
	}
	return names
}
