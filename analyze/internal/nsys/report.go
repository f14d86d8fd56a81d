package nsys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/analyze/internal/timeline"
)

// findProgram also looks where conda's nsight-compute package keeps its nsys.
func findProgram() (string, bool) {
	if path, err := exec.LookPath("nsys"); err == nil {
		return path, true
	}
	prefixes := []string{os.Getenv("CONDA_PREFIX")}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		prefixes = append(prefixes, filepath.Dir(dir))
	}
	for _, prefix := range slices.DeleteFunc(prefixes, func(prefix string) bool { return !filepath.IsAbs(prefix) }) {
		if found, _ := filepath.Glob(filepath.Join(prefix, "nsight-compute-*", "host", "target-linux-*", "nsys")); len(found) > 0 {
			return found[len(found)-1], true
		}
	}
	return "", false
}

// readReport has nsys export a report to a folder that only this user can read, and
// removes that afterwards.
func readReport(ctx context.Context, path, program string) (t *timeline.Timeline, err error) {
	if found, ok := findProgram(); program == "" && !ok {
		return nil, errors.New("this is an nsys report, and no nsys is installed to export it; give one with --nsys, or where there is one, run: " + ExportCommand)
	} else if program == "" {
		program = found
	}
	dir, err := os.MkdirTemp("", "reprise-nsys-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	// nsys goes by the name.
	if renamed := filepath.Join(dir, "report.nsys-rep"); !slices.Contains([]string{".nsys-rep", ".qdrep"}, filepath.Ext(path)) && os.Symlink(path, renamed) == nil {
		path = renamed
	}
	export := filepath.Join(dir, "export.sqlite")
	cmd := exec.CommandContext(ctx, program, "export", "--type", "sqlite", "--output", export, path)
	cmd.WaitDelay = time.Second
	output, failure := cmd.CombinedOutput()
	file, err := os.Open(export)
	if err == nil {
		defer func() { err = errors.Join(err, file.Close()) }()
	}
	if failure != nil || err != nil {
		lines := strings.FieldsFunc("it wrote nothing\n"+strings.TrimSpace(string(output)), func(r rune) bool { return r == '\n' || r == '\r' })
		if cmd.ProcessState == nil {
			return nil, fmt.Errorf("nsys cannot be started (%w); check --nsys, or where there is one, run: %s", failure, ExportCommand)
		}
		return nil, errors.Join(ctx.Err(), fmt.Errorf("nsys could not export the report (%.200s); it may be cut short, or from a newer nsys than this one", lines[len(lines)-1]))
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return readDatabase(file, info.Size())
}
