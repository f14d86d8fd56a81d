package main

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/cmd/reprise/internal/report/export"
	"github.com/reprise/reprise/cmd/reprise/internal/report/page"
)

// reportFlags holds the flags that ask for a command's report as files too.
type reportFlags struct {
	// html and markdown are paths, and are empty unless that file is wanted.
	html, markdown string
	force          bool
}

// view writes a command's report in a style.
type view func(io.Writer, page.Style) error

func (f *reportFlags) define(flags *pflag.FlagSet) {
	flags.Var(destination{path: &f.html}, "html", "also write a report with charts to this `file`, which works offline")
	flags.Var(destination{path: &f.markdown}, "markdown",
		"also write the report to this `file` as Markdown, for a pull request")
	flags.BoolVar(&f.force, "force", false, "replace the files that it writes, if they exist")
}

// check refuses outputs that would replace an input, one another, or a file that exists. It takes the command's
// inputs, and any files that it writes beside the reports. Empty paths are ignored.
func (f *reportFlags) check(inputs []string, otherOutputs ...string) error {
	seen := map[string]bool{}
	for _, output := range append(otherOutputs, f.html, f.markdown) {
		if output == "" {
			continue
		}
		switch {
		case seen[filepath.Clean(output)]:
			return usage("two of the outputs are both " + output)
		case isAnyOf(output, inputs):
			return usage(output + " is the trace or the profile itself, or another input")
		case filepath.Ext(output) == ".parquet":
			return usage(output + " would be taken for a trace; give it another ending")
		}
		if err := checkOutput(output, f.force); err != nil {
			return err
		}
		seen[filepath.Clean(output)] = true
	}
	return nil
}

// isAnyOf reports whether a path leads to the same file or folder as one of the others.
func isAnyOf(path string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return sameFile(other, path) })
}

// writeFile writes the report to a path in one format. It does nothing if the path is empty.
func (f *reportFlags) writeFile(c *console, path string, format page.Format, write view) error {
	if path == "" {
		return nil
	}
	err := c.writeWithProgress(path, f.force, nil, func(w io.Writer) error {
		return write(w, page.Style{Format: format})
	})
	if err != nil {
		return err
	}
	c.say("wrote " + path)
	return nil
}

// present writes the report files that were asked for, and then prints the result as JSON or its report as text.
func present[T export.Result](c *console, files reportFlags, asJSON bool, result T, write view) error {
	if err := files.writeFile(c, files.markdown, page.Markdown, write); err != nil {
		return err
	}
	if err := files.writeFile(c, files.html, page.HTML, write); err != nil {
		return err
	}
	if asJSON {
		return export.JSON(c.stdout, result)
	}
	return write(c.stdout, c.style)
}
