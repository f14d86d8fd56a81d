package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reprise/reprise/analyze"
	"github.com/reprise/reprise/cmd/reprise/internal/fixes"
	"github.com/reprise/reprise/cmd/reprise/internal/human"
	"github.com/reprise/reprise/cmd/reprise/internal/shell"
)

// readOriginal returns how the run was made.
func (f *analyzeFlags) readOriginal(args []string) (*fixes.Original, error) {
	s := &subject{flags: f, runPath: cmp.Or(f.runPath, args[0]), trial: f.trial}
	trial, err := s.openRun()
	if err != nil {
		return nil, err
	}
	return fixes.ReadOriginal(trial)
}

// writeFixes writes the plan of --try, and says how to run it. It writes none if there is no setting to try.
func (f *analyzeFlags) writeFixes(c *console, original *fixes.Original, findings []analyze.Finding) error {
	p := original.Plan(findings)
	c.warn(p.Skipped...)
	if p.Settings() == 0 && len(p.Skipped) > 0 {
		return fmt.Errorf("%s was not written, since no setting could be applied; make the change by hand", f.try)
	}
	if p.Settings() == 0 {
		c.say("no finding has a setting to try, so " + f.try + " was not written")
		return nil
	}
	if err := writeOutput(f.try, f.reports.force, p.Write); err != nil {
		return err
	}
	first := ""
	if variables := p.Variables(); len(variables) > 0 {
		first = "set " + strings.Join(variables, ", ") + " and "
	}
	c.say(fmt.Sprintf("wrote %s, with %s to try; %srun `%s`, and then `reprise compare tried/`",
		f.try, human.Counted(int64(p.Settings()), "setting"), first,
		shell.Join("reprise", "replay", "--plan", f.try, "-o", "tried/")))
	return nil
}
