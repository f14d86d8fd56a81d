// Package profiler records a GPU profile of an engine while a replay sends it requests.
//
// A [Setup] says how the engine runs, and [Setup.Choose] picks one of three ways to record it: a [Session] of this
// machine's nsys, the engine's own profiler routes, or leaving it to the user. For an engine that is out of this
// machine's reach, [Setup.Instructions] gives the commands to run beside it.
package profiler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/nsight"
)

// These are the files of a stored profile.
const (
	reportFile = "profile.nsys-rep"
	exportFile = "profile.sqlite"
)

// cleanupTimeout bounds the work that must still be done after Ctrl-C.
const cleanupTimeout = 20 * time.Second

var (
	errInterrupted = errors.New("it was cut short")
	// errOutOfReach means that this machine's nsys cannot follow the engine, and that it has no profiler routes.
	errOutOfReach = errors.New("the engine was not started under nsys")
)

// Profiler records an engine, one round at a time.
type Profiler interface {
	// Start begins a recording for the folder dir, which exists and is an absolute path.
	Start(ctx context.Context, dir string) error
	// Stop ends the recording and leaves the profile in dir, unless the engine keeps it. If ctx has ended, Stop only
	// ends the recording.
	Stop(ctx context.Context, dir string) (Recording, error)
}

// Recording is what the user should know about a recording that succeeded.
type Recording struct {
	// Instructions say how to fetch a profile that stayed with the engine. They are zero if it is in the folder.
	Instructions
	// Private is set if the files in the folder hold the engine's environment.
	Private bool
	// Warnings say what the profile lacks.
	Warnings []string
}

// Poster calls one of an engine's own routes, and copies the body of its answer to reply.
type Poster interface {
	Post(ctx context.Context, path, body string, reply io.Writer) error
}

// Setup says how an engine runs, which decides how it can be profiled.
type Setup struct {
	// Server reaches the engine's profiler routes.
	Server Poster
	// Command launches the engine. It is empty for an engine that is already running.
	Command []string
	// Session names the nsys session in which the user launched the engine. It is empty if there is none.
	Session string
	// ByHand is set if the user starts and stops the recording.
	ByHand bool
	// Nsys is the program to run. Empty means the installed one.
	Nsys string
	// Keys are the credentials that a stored profile must not hold.
	Keys []string
}

// Choose returns the profiler for an engine of the given kind, or an error that says why there is none.
func (s *Setup) Choose(kind *engine.Kind) (Profiler, error) {
	if s.ByHand {
		return byHand{}, nil
	}
	ownRoutes := &routes{server: s.Server, needs: &kind.Profiler}
	if kind.Profiler.Returns || !s.isWithinReach() {
		if kind.Profiler.Start == "" {
			return nil, errOutOfReach
		}
		return ownRoutes, nil
	}
	program, err := nsight.Find(s.Nsys)
	if err != nil {
		return nil, fmt.Errorf("%w; install Nsight Systems or conda-forge's nsight-compute, or give --nsys", err)
	}
	return newSession(program, s.Session, ownRoutes, &kind.Signature, s.Keys), nil
}

// remoteCommand matches a command that only asks another process to run the engine.
var remoteCommand = regexp.MustCompile(`(^|[\s/;&|])((docker|podman|nerdctl)(-compose)?|kubectl|ssh|srun|systemctl)\s`)

// isWithinReach reports whether this machine's nsys can follow the engine's processes.
func (s *Setup) isWithinReach() bool {
	if s.Session != "" {
		return true
	}
	return len(s.Command) > 0 && !remoteCommand.MatchString(strings.Join(s.Command, " "))
}

// byHand is the profiler for a user who starts and stops nsys.
type byHand struct{}

func (byHand) Start(context.Context, string) error { return nil }

func (byHand) Stop(context.Context, string) (Recording, error) {
	return Recording{Instructions: Instructions{After: stopByHand}}, nil
}

// cleanupContext returns a context that outlives ctx by up to cleanupTimeout.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}
