package profiler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/nsight"
	"github.com/reprise/reprise/replay/internal/launch"
)

// Session is the profiler for an engine that runs in a session of this machine's nsys.
type Session struct {
	program nsight.Program
	name    string
	// attached is set if the user launched the session.
	attached bool
	// keys are the credentials to keep out of the profile.
	keys []string

	// routes switch the labels of the engine's steps on and off.
	routes *routes
	// signature tells those labels from other ranges.
	signature *engine.Signature
	// labelling is set while those labels are on.
	labelling bool
	// labelErr says how that switch failed in the latest recording. It is nil if it did not.
	labelErr error
}

// newSession attaches to the named session, or prepares a new one if the name is empty.
func newSession(program nsight.Program, name string, own *routes, signature *engine.Signature, keys []string) *Session {
	s := &Session{program: program, name: name, attached: name != "", keys: keys, routes: own, signature: signature}
	if !s.attached {
		s.name = "reprise-" + strings.ToLower(rand.Text()[:8])
	}
	return s
}

// Attached reports whether the user launched the session. Otherwise the caller must launch the engine with
// [Session.Wrap], and call [Session.ShutDown] when it stops the engine.
func (s *Session) Attached() bool { return s.attached }

// Wrap returns a spec that launches the engine in this session. version is the engine's.
func (s *Session) Wrap(spec launch.Spec, version string) launch.Spec {
	needs := s.routes.needs
	nsysLaunch := []string{string(s.program), "launch", "--session-new=" + s.name}
	spec.Env = slices.Concat(needs.Env, spec.Env)
	spec.Command = slices.Concat(nsysLaunch, traceFlags, withFlags(spec.Command, needs, version))
	return spec
}

// ShutDown ends the session, which lets nsys remove its copies of the engine's output.
func (s *Session) ShutDown() {
	ctx, cancel := cleanupContext(context.Background())
	defer cancel()
	_ = s.run(ctx, "shutdown") // Whatever survives is ended with the engine.
}

// Start implements [Profiler].
func (s *Session) Start(ctx context.Context, dir string) error {
	// `nsys start` would not fail for a missing session. It would make an empty one.
	if s.attached && s.program.LacksSession(ctx, s.name) {
		return fmt.Errorf("nsys has no session %q; `nsys sessions list` shows the sessions", s.name)
	}
	// Sampling needs privileges, and would slow the host.
	output := "--output=" + nsight.Literal(filepath.Join(dir, reportFile))
	if err := s.run(ctx, "start", "--sample=none", "--cpuctxsw=none", output); err != nil {
		return err
	}
	if s.routes.needs.RoutesNeedFlags() {
		s.labelErr = s.routes.Start(ctx, dir)
		s.labelling = s.labelErr == nil
	}
	return nil
}

// Stop implements [Profiler].
func (s *Session) Stop(ctx context.Context, dir string) (Recording, error) {
	if s.labelling {
		s.labelling = false
		_, s.labelErr = s.routes.Stop(ctx, dir)
	}
	if ctx.Err() != nil {
		s.cancel(ctx)
		return Recording{}, errInterrupted
	}
	if err := s.writeReport(ctx, dir); err != nil {
		return Recording{}, err
	}
	if err := s.export(ctx, dir); err != nil {
		return Recording{}, err
	}
	return Recording{Private: true, Warnings: s.warnings(dir)}, nil
}

// cancel drops the recording of the user's session. Any other session is shut down with its engine.
func (s *Session) cancel(ctx context.Context) {
	if !s.attached {
		return
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	_ = s.run(ctx, "cancel") // The round is already reported as cut short.
}

// writeReport stops the recording, and makes all that nsys wrote private to this user.
func (s *Session) writeReport(ctx context.Context, dir string) error {
	err := s.run(ctx, "stop")
	written, _ := os.ReadDir(dir) // An unreadable folder shows below, as a missing report.
	for _, file := range written {
		err = errors.Join(err, os.Chmod(filepath.Join(dir, file.Name()), layout.FileMode))
	}
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, reportFile)); err != nil {
		return errors.New("nsys wrote no report; if it left a .qdstrm file, its QdstrmImporter makes one of that")
	}
	return nil
}

// export turns the report into SQLite without the keys.
func (s *Session) export(ctx context.Context, dir string) error {
	report := filepath.Join(dir, reportFile)
	export := filepath.Join(dir, exportFile)
	err := s.program.Export(ctx, report, export)
	if err == nil {
		err = nsight.Scrub(export, s.keys)
	}
	// A report holds the environment and the command line of every process, this one included, and cannot be edited.
	if len(s.keys) > 0 {
		return errors.Join(err, os.Remove(report))
	}
	if err != nil {
		return fmt.Errorf("%w; the report is kept as %s", err, report)
	}
	return nil
}

func (s *Session) warnings(dir string) []string {
	var warnings []string
	if len(s.keys) > 0 {
		warnings = append(warnings, "only the export is kept, since nsys's own report would hold API keys")
	}
	return append(warnings, s.checkLabels(filepath.Join(dir, exportFile))...)
}

// checkLabels returns a warning if the engine can label its steps, and the export has no such label.
func (s *Session) checkLabels(export string) []string {
	remedy := s.routes.needs.ForLabels
	if remedy == "" {
		return nil
	}
	labelled, err := nsight.HasRange(export, s.signature.CountsBatch)
	switch {
	case err != nil:
		return []string{fmt.Sprintf("the export could not be searched for the labels of steps: %v", err)}
	case labelled:
		return nil
	case s.labelErr != nil:
		return []string{fmt.Sprintf("its steps have no labels (%v), so batches are inferred; %s", s.labelErr, remedy)}
	default:
		return []string{"its steps have no labels, so batches are inferred; " + remedy}
	}
}

// run runs an nsys command on this session.
func (s *Session) run(ctx context.Context, verb string, flags ...string) error {
	args := append([]string{verb, "--session=" + nsight.Literal(s.name)}, flags...)
	return s.program.Run(ctx, args...)
}
