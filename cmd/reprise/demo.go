package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/agents"
	"github.com/reprise/reprise/cmd/reprise/internal/excerpt"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/transport"
)

func demoCommand() command {
	return command{
		name:      "demo",
		arguments: "[FLAGS]",
		summary:   "find and fix a fault in a simulated engine",
		details: `Captures the traffic of some agents, and replays it against a simulated engine that has a fault.
It then finds the fault, applies the fix, and measures the gain. It needs no GPU or network,
and prints each command that it runs.`,
		examples: `  reprise demo
  reprise demo -o out/`,
		stoppable: true,
		define:    defineDemo,
	}
}

func defineDemo(flags *pflag.FlagSet) action {
	var dir string
	flags.VarP(destination{path: &dir, localOnly: true}, "output", "o",
		"an empty `folder` for the files (default: a new temporary one)")
	traffic := flags.String("traffic", "", "only send the demo's agent traffic, to this `URL`")
	return func(ctx context.Context, c *console, args []string) error {
		if len(args) > 0 {
			return usage("it takes no arguments; name the folder with -o")
		}
		if *traffic != "" {
			return sendDemoTraffic(ctx, c, *traffic)
		}
		program, err := ownProgram()
		if err != nil {
			return err
		}
		folder, err := demoFolder(dir)
		if err != nil {
			return err
		}
		d := &demo{ctx: ctx, console: c, program: program}
		d.perform(folder)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		return d.err
	}
}

// sendDemoTraffic sends the agents' conversations to a server.
func sendDemoTraffic(ctx context.Context, c *console, address string) error {
	base, err := transport.ParseURL(address)
	if err != nil {
		return usage("--traffic is " + err.Error())
	}
	sent, err := agents.Run(ctx, base)
	if err != nil {
		return err
	}
	c.say(fmt.Sprintf("%d agents made %s", agents.Sessions, human.Counted(sent, "request")))
	return nil
}

// demoFolder returns an empty folder for the demo's files: dir, or a temporary one if dir is "".
func demoFolder(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "reprise-demo-")
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 || layout.IgnoreMissing(err) != nil {
		return "", fmt.Errorf("%s is not an empty folder; choose another, or remove it", dir)
	}
	return dir, os.MkdirAll(dir, layout.FolderMode)
}

// ownProgram returns the word that starts this program again. If its file is called reprise, it puts that file first
// on PATH, so that the demo's commands need no path.
func ownProgram() (string, error) {
	path, err := os.Executable()
	if err != nil || filepath.Base(path) != "reprise" {
		return path, err
	}
	return "reprise", os.Setenv("PATH", filepath.Dir(path)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// healthySim returns the arguments of a simulated engine at an address. Its steps are short, to keep the demo short.
func healthySim(address string) []string {
	return []string{"sim", "--listen", address, "--decode", "3ms"}
}

// faultySim is healthySim with the fault that the demo plants.
func faultySim(address string) []string {
	return append(healthySim(address), "--fault-cost", "2ms", "--fault", "serial_steps")
}

// demo runs real commands in this process, and prints each as a user would type it.
type demo struct {
	ctx     context.Context
	console *console
	// program is the word with which a replay launches reprise.
	program string
	// err is the first failure. After it the steps do nothing, except to stop what is running.
	err error
}

// perform runs every step in a folder.
func (d *demo) perform(dir string) {
	var production, proxy, faulty, fixed string
	d.findFreeAddresses(&production, &proxy, &faulty, &fixed)

	d.print("# The engines here are simulated, and so is every figure. Reports are cut short after their first lines.")
	d.enter(dir)

	d.narrate("1. Record some agents' traffic, with a proxy in front of an engine.")
	d.record(production, proxy)

	d.narrate("2. What does the traffic look like?")
	d.report(1, "inspect", "prod", "--html", "workload.html")

	if runtime.GOOS == "windows" {
		d.fixByHand(faulty, fixed)
	} else {
		d.fixByPlan(faulty)
	}

	d.narrate("6. Did the fix work?")
	d.report(2, "compare", "tried", "--html", "report.html")

	d.narrate("That gain is simulated. The walk-through in the manual (docs/walkthrough.md) measures a real one.")
	d.print("# The whole reports are workload.html, diagnosis.html and report.html, in " + human.Printable(dir))
}

// record captures the agents' traffic, with the engine and the proxy at these addresses.
func (d *demo) record(engine, proxy string) {
	engineJob := d.start(healthySim(engine)...)
	proxyJob := d.start("capture", "--upstream", "http://"+engine, "--listen", proxy,
		"--key-file", "capture.key", "-o", "prod")
	d.run("demo", "--traffic", "http://"+proxy)
	d.stop(engineJob, proxyJob)
}

// fixByPlan has a replay launch the faulty engine at an address, and then runs the plan that analyze writes.
func (d *demo) fixByPlan(address string) {
	launch := append([]string{"--", d.program}, faultySim(address)...)
	d.replayFaulty(address, launch...)

	d.narrate("4. Why is it slow? --try also writes a plan that tests the fix.")
	d.diagnose("--try", "fixes.yaml")

	d.narrate("5. Run the plan: the engine as it was, and then with the fix. Here the fix is to leave out --fault.")
	d.run("replay", "--plan", "fixes.yaml", "--profile=false", "-o", "tried")
}

// fixByHand starts both engines itself, for a system on which a replay cannot launch one.
func (d *demo) fixByHand(faulty, fixed string) {
	faultyJob := d.start(faultySim(faulty)...)
	d.replayFaulty(faulty)

	d.narrate("4. Why is it slow?")
	d.diagnose()

	d.narrate("5. Replay against the engine as it was, and with the fix. Here the fix is to leave out --fault.")
	fixedJob := d.start(healthySim(fixed)...)
	d.run("replay", "prod", "--timing", "causal",
		"--target", "sim=http://"+faulty, "--target", "fixed=http://"+fixed, "-o", "tried")
	d.stop(faultyJob, fixedJob)
}

// replayFaulty measures and profiles the engine at an address. launch is "--" and its command, unless it is running.
func (d *demo) replayFaulty(address string, launch ...string) {
	d.narrate("3. Replay the traffic against an engine with a planted fault, and profile its GPU.")
	args := []string{
		"replay", "prod", "--timing", "causal", "--profile", "--profile-requests", "16",
		"--target", "sim=http://" + address, "-o", "runs",
	}
	d.run(append(args, launch...)...)
}

// diagnose shows the verdict on the faulty engine, and the first finding.
func (d *demo) diagnose(flags ...string) {
	args := []string{"analyze", "runs/sim", "--html", "diagnosis.html", "--pprof", "gpu.pb.gz"}
	d.report(2, append(args, flags...)...)
}

// findFreeAddresses sets each string to a free loopback address. It holds each port until it has them all, so that
// they differ.
func (d *demo) findFreeAddresses(addresses ...*string) {
	for _, address := range addresses {
		listener, err := listen(d.ctx, "listen", "127.0.0.1:0")
		if err != nil {
			d.err = err
			return
		}
		defer func() { _ = listener.Close() }()
		*address = listener.Addr().String()
	}
}

func (d *demo) print(text string) {
	if d.err == nil {
		_, d.err = fmt.Fprintln(d.console.stdout, text)
	}
}

// narrate prints a shell comment.
func (d *demo) narrate(text string) { d.print("\n# " + human.Printable(text)) }

// enter changes the working folder.
func (d *demo) enter(dir string) {
	d.print("$ " + shellWords("cd", dir))
	if d.err == nil {
		d.err = os.Chdir(dir)
	}
}

// run prints a command, and runs it to its end.
func (d *demo) run(args ...string) { d.runOn(d.console, args) }

// report is run for a command that prints a long report. It shows only the first paragraphs.
func (d *demo) report(paragraphs int, args ...string) {
	c := *d.console
	c.stdout = excerpt.NewWriter(c.stdout, paragraphs)
	d.runOn(&c, args)
}

func (d *demo) runOn(c *console, args []string) {
	d.print("$ " + shellLine(args))
	if d.err == nil {
		d.err = execute(d.ctx, c, args)
	}
}

// job stops a server that runs in the background, and returns its error.
type job func() error

// start prints the command of a server, and returns once that listens.
func (d *demo) start(args ...string) job {
	notRunning := func() error { return nil }
	d.print("$ " + shellLine(args) + " &")
	if d.err != nil {
		return notRunning
	}
	ctx, cancel := context.WithCancel(d.ctx)
	listening := make(chan struct{})
	done := make(chan error, 1)
	c := *d.console
	c.onListening = func() { close(listening) }
	go func() { done <- execute(ctx, &c, args) }()
	select {
	case d.err = <-done:
		cancel()
		return notRunning
	case <-listening:
	}
	return func() error {
		cancel()
		return <-done
	}
}

// stop ends the last two jobs, as a shell would.
func (d *demo) stop(previous, latest job) {
	d.print("$ kill -INT %+ %-; wait")
	d.err = errors.Join(d.err, latest(), previous())
}

// execute runs the command that args[0] names, and puts that name before its error.
func execute(ctx context.Context, c *console, args []string) error {
	cmd, _ := findCommand(args[0])
	if err := cmd.execute(ctx, c, args[1:]); err != nil {
		return fmt.Errorf("%s: %w", cmd.name, err)
	}
	return nil
}
