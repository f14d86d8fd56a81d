package gpu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reprise/reprise/analyze/internal/gpu/kernels"
	"github.com/reprise/reprise/analyze/internal/gpu/kineto"
	"github.com/reprise/reprise/analyze/internal/gpu/ledger"
	"github.com/reprise/reprise/analyze/internal/gpu/nsys"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
)

const (
	maxRulesBytes = 1 << 20
	gzipMagic     = "\x1f\x8b"
)

// ReadRules reads a file of rules for kernels.
func ReadRules(path string) (rules kernels.Rules, err error) {
	err = withFile(path, func(file *os.File) error {
		decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
		text, err := io.ReadAll(io.LimitReader(decoded, maxRulesBytes+1))
		if err != nil {
			return err
		}
		if len(text) > maxRulesBytes {
			return errors.New("a file of rules can have at most 1 MiB")
		}
		rules, err = kernels.Parse(string(text), ledger.IsBucket)
		return err
	})
	return rules, err
}

// ReadLog reads an engine's log.
func ReadLog(path string) (log *engine.Log, err error) {
	err = withFile(path, func(file *os.File) error {
		log, err = engine.ReadLog(file)
		return err
	})
	return log, err
}

// withFile opens a file for read, and names the file in any error.
func withFile(path string, read func(*os.File) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: no such file; check the path", path)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(read(file), file.Close()); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Read reads one profile, or those of the ranks of one run, into a linked timeline. nsysProgram, unless
// empty, is the program that exports a report.
func Read(ctx context.Context, paths []string, nsysProgram string) (*timeline.Timeline, error) {
	paths, err := ExpandFolders(paths)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 || len(paths) > timeline.MaxParts {
		return nil, fmt.Errorf("give from 1 to %d profiles", timeline.MaxParts)
	}
	var parts []*timeline.Timeline
	var seen []fs.FileInfo
	readPart := func(file *os.File) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			return errors.New("it is given twice")
		}
		seen = append(seen, info)
		part, err := readProfile(ctx, file, info, nsysProgram)
		parts = append(parts, part)
		return err
	}
	for _, path := range paths {
		if err := errors.Join(withFile(path, readPart), ctx.Err()); err != nil {
			return nil, err
		}
	}
	parts = withoutMergedCopies(parts)
	onCPU := workersOnCPU(parts)
	if len(onCPU) > 0 {
		parts = onCPU
	}
	t, err := timeline.Merge(parts)
	if err != nil {
		return nil, err
	}
	if len(onCPU) > 0 {
		t.UseOperators()
	}
	t.Link()
	return t, nil
}

// withoutMergedCopies leaves out the files of ranks that a merged file among the parts holds too. SGLang writes
// both into one folder.
func withoutMergedCopies(parts []*timeline.Timeline) []*timeline.Timeline {
	// Two records of one GPU have as many operations, and these took as long.
	type work struct{ ops, ns int64 }
	workOf := func(gpu timeline.GPU) work {
		w := work{ops: int64(len(gpu.Ops))}
		for i := range gpu.Ops {
			w.ns += gpu.Ops[i].Length()
		}
		return w
	}
	inMerged := map[work]bool{}
	for _, part := range parts {
		for _, gpu := range part.GPUs {
			if part.Merged {
				inMerged[workOf(gpu)] = true
			}
		}
	}
	return slices.DeleteFunc(parts, func(part *timeline.Timeline) bool {
		return len(inMerged) > 0 && !part.Merged && len(part.GPUs) > 0 && inMerged[workOf(part.GPUs[0])]
	})
}

// workersOnCPU returns the parts that ran a model on a CPU, or nil if any part launched work on a GPU. It leaves
// out a part with hardly any operators, such as an API server's.
func workersOnCPU(parts []*timeline.Timeline) []*timeline.Timeline {
	const minShareOfBusiest = 0.05
	launches := func(name string) bool { return timeline.ClassOf(name) == timeline.KernelLaunch }
	times := make([]int64, len(parts))
	for i, part := range parts {
		if len(part.GPUs) > 0 || slices.ContainsFunc(part.APIs, launches) {
			return nil
		}
		times[i] = part.OperatorTime()
	}
	var workers []*timeline.Timeline
	for i, part := range parts {
		if float64(times[i]) > minShareOfBusiest*float64(slices.Max(times)) {
			workers = append(workers, part)
		}
	}
	return workers
}

// profileNames match what the profilers call their files. The first kind that a folder has counts.
var profileNames = []*regexp.Regexp{
	regexp.MustCompile(`\.trace\.json(\.gz)?$`),
	regexp.MustCompile(`\.sqlite$`),
	regexp.MustCompile(`\.arrows$`),
	regexp.MustCompile(`\.(nsys-rep|qdrep)$`),
	regexp.MustCompile(`\.json(\.gz)?$`),
}

// ExpandFolders replaces each folder that is not itself an nsys export with the profiles in it.
func ExpandFolders(paths []string) ([]string, error) {
	var expanded []string
	for _, path := range paths {
		entries, notAFolder := os.ReadDir(path)
		if notAFolder != nil || nsys.IsFolder(path) {
			expanded = append(expanded, path)
			continue
		}
		profiles := profilesAmong(path, entries)
		if len(profiles) == 0 {
			return nil, fmt.Errorf("%s: this is a folder without a profile in it, nor a run", path)
		}
		expanded = append(expanded, profiles...)
	}
	return expanded, nil
}

func profilesAmong(dir string, entries []fs.DirEntry) []string {
	for _, name := range profileNames {
		var profiles []string
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") && name.MatchString(entry.Name()) {
				profiles = append(profiles, filepath.Join(dir, entry.Name()))
			}
		}
		if len(profiles) > 0 {
			return profiles
		}
	}
	return nil
}

// mistakenFormats lists the files that users give in place of a profile, by how they begin.
var mistakenFormats = []struct{ magic, advice string }{
	{"PAR1", "this is a Parquet file; for a parquetdir export give its folder, and a trace goes alone or with --run"},
	{"ARROW1", "this is Arrow's file format, which nsys does not write; give the export as nsys left it"},
	{"\xfd7zXZ", "the file is compressed with xz; unpack it first"},
	{"\x28\xb5\x2f\xfd", "the file is compressed with zstd; unpack it first"},
	{"PK\x03\x04", "this is a zip archive; unpack it first"},
}

// readProfile reads a file or an export's folder with the reader of its format.
func readProfile(ctx context.Context, file *os.File, info fs.FileInfo, nsysProgram string) (*timeline.Timeline, error) {
	if info.IsDir() {
		return nsys.ReadFolder(file.Name())
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file; save it to one first")
	}
	if info.Size() == 0 {
		return nil, errors.New("the file is empty; export it again: " + nsys.ExportCommand)
	}
	head := make([]byte, min(info.Size(), 64))
	if _, err := file.ReadAt(head, 0); err != nil {
		return nil, err
	}
	if nsys.IsFile(head) {
		return nsys.ReadFile(ctx, file, head, nsysProgram)
	}
	for _, format := range mistakenFormats {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return nil, errors.New(format.advice)
		}
	}
	t, err := kineto.Read(ctx, file)
	if !errors.Is(err, kineto.ErrNotATrace) {
		return t, err
	}
	if bytes.HasPrefix(head, []byte(gzipMagic)) {
		return nil, errors.New("the file is compressed with gzip, and is no PyTorch trace; unpack it first")
	}
	return nil, errors.New("not an Nsight Systems report or export (SQLite, Arrow or Parquet), " +
		"nor a PyTorch trace with events; make one with: " + nsys.ExportCommand)
}
