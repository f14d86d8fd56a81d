//go:build unix

package launch

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/reprise/reprise/internal/redact"
)

// tagVariable is the variable that marks an engine's environment, which its descendants inherit.
const tagVariable = "REPRISE_LAUNCH"

// guarded is an engine that runs under a [guard], as the replay sees it.
type guarded struct {
	*tree
	process *exec.Cmd
	// The guard reads ordersPipe and writes reportsPipe. It takes the end of its orders for the death of the replay.
	ordersPipe, reportsPipe *os.File
	orders                  *gob.Encoder
	reports                 *gob.Decoder
}

// startGuarded starts an engine that writes to output. name must be unique to this launch.
func startGuarded(spec *Spec, name string, output *os.File) (*guarded, error) {
	pipe, err := output.Stat()
	if err != nil {
		return nil, err
	}
	g := &guarded{}
	if err := g.startGuard(output); err != nil {
		return nil, fmt.Errorf("its guard process did not start: %w", err)
	}
	tag := tagVariable + "=" + name
	id, err := g.startEngine(guardOrder{
		Command: spec.Command,
		Stop:    spec.Stop,
		Env:     spec.environment(),
		Dir:     spec.Dir,
		Tag:     tag,
	})
	if err != nil {
		g.dismissGuard()
		return nil, err
	}
	g.tree = &tree{guard: g.process.Process.Pid, group: id, tag: tag, output: pipe}
	return g, nil
}

func (g *guarded) startGuard(output *os.File) error {
	program, err := ownProgram()
	if err != nil {
		return err
	}
	guardsOrders, ordersPipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(guardsOrders)
	reportsPipe, guardsReports, err := os.Pipe()
	if err != nil {
		closeAll(ordersPipe)
		return err
	}
	defer closeAll(guardsReports)
	g.process = &exec.Cmd{
		Path:       program,
		Args:       []string{guardName},
		Env:        redact.Environment(),
		ExtraFiles: []*os.File{guardsOrders, guardsReports, output},
	}
	useOwnGroup(g.process)
	if err := g.process.Start(); err != nil {
		closeAll(ordersPipe, reportsPipe)
		return err
	}
	g.ordersPipe = ordersPipe
	g.reportsPipe = reportsPipe
	g.orders = gob.NewEncoder(ordersPipe)
	g.reports = gob.NewDecoder(reportsPipe)
	return nil
}

// startEngine has the guard start the engine, and returns the id of the engine's process.
func (g *guarded) startEngine(order guardOrder) (id int, err error) {
	if err := g.orders.Encode(order); err != nil {
		return 0, fmt.Errorf("its guard process could not be given the command: %w", err)
	}
	var report startReport
	if err := g.reports.Decode(&report); err != nil {
		return 0, fmt.Errorf("its guard process did not answer: %w", err)
	}
	if report.Failure != "" {
		return 0, errors.New(report.Failure)
	}
	return report.ID, nil
}

// awaitExit waits for the engine's own process to end, and says how it did.
func (g *guarded) awaitExit() (ending string, succeeded bool) {
	var status syscall.WaitStatus
	if err := g.reports.Decode(&status); err != nil {
		return "the death of its guard process", false
	}
	return describeEnding(status), status.Exited() && status.ExitStatus() == 0
}

// noteStopCommandRan tells the guard not to run the stop command.
func (g *guarded) noteStopCommandRan() {
	_ = g.orders.Encode(stopCommandRan) // If the guard is gone, there is nothing to tell it.
}

// dismissGuard lets the guard end without stopping anything.
func (g *guarded) dismissGuard() {
	_ = g.orders.Encode(dismissed) // If the guard is gone, there is nothing to tell it.
	closeAll(g.ordersPipe)
	_ = g.process.Wait()
	closeAll(g.reportsPipe)
}

// closeAll closes the ends of pipes, which have nothing to flush.
func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}
