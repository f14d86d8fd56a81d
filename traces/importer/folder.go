package importer

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/parquetfile"
	"github.com/reprise/reprise/internal/rawjson"
	"github.com/reprise/reprise/traces"
)

var (
	// companion matches the files that lie beside data and hold none.
	companion = regexp.MustCompile(
		`(?i)^((readme|licen[cs]e|notice|copying|changelog)\b.*|.*\.md|thumbs\.db|desktop\.ini|_success|_(common_)?metadata)$`)
	// agentHomes are the folders in which Claude Code and Codex keep their logs, inside those of their settings.
	agentHomes = []string{"projects", "sessions"}
)

// openFolder reads a folder as a trace of reprise's own, or else its files.
func openFolder(dir string, options Options) (*traces.Trace, error) {
	top, err := listFolder(dir)
	if err != nil {
		return nil, err
	}
	b := newBatch(dir, options)
	trace, err := traces.Open(dir)
	unread := top.companions
	switch {
	case err == nil:
		// A trace's folder may also hold the files that it was made from.
		unread = append(unread, slices.DeleteFunc(top.files, hasParquetName)...)
	case errors.Is(err, parquetfile.ErrForeign) && slices.ContainsFunc(top.files, isOwnParquet):
		return nil, fmt.Errorf("%w; move it out of the trace's folder", err)
	case errors.Is(err, traces.ErrNoTrace) || errors.Is(err, parquetfile.ErrForeign):
		var chosen []string
		chosen, unread, err = b.chooseFiles(top)
		if err != nil {
			return nil, err
		}
		trace, err = b.read(chosen)
	}
	// Claude Code's note on a sub-agent says nothing of its requests.
	isAgentsNote := func(path string) bool { return strings.HasSuffix(path, ".meta.json") }
	unread = without(slices.DeleteFunc(unread, isAgentsNote), b.consulted)
	if err == nil && len(unread) > 0 {
		for i, path := range unread {
			unread[i] = b.nameOf(path)
		}
		trace.Note("other files in the folder were not read: " + listed(unread, mostFilesListed))
	}
	return trace, err
}

func hasParquetName(path string) bool { return filepath.Ext(path) == layout.SegmentSuffix }

// listing has the paths of what a folder holds, apart from hidden files.
type listing struct {
	files, companions, folders []string
}

func listFolder(dir string) (listing, error) {
	var l listing
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, statErr := os.Stat(path)
		switch {
		case entry.Name()[0] == '.':
		case entry.IsDir():
			l.folders = append(l.folders, path)
		case statErr == nil && !info.Mode().IsRegular(): // A link to a folder could lead in a circle.
		case companion.MatchString(entry.Name()):
			l.companions = append(l.companions, path)
		default:
			l.files = append(l.files, path)
		}
	}
	return l, err
}

// withSubfolders returns the listing with the files of its subfolders, at any depth.
func (l listing) withSubfolders() (listing, error) {
	all := listing{files: slices.Clone(l.files), companions: slices.Clone(l.companions)}
	for waiting := slices.Clone(l.folders); len(waiting) > 0; waiting = waiting[1:] {
		inner, err := listFolder(waiting[0])
		if err != nil {
			return all, err
		}
		all.files = append(all.files, inner.files...)
		all.companions = append(all.companions, inner.companions...)
		waiting = append(waiting, inner.folders...)
		if len(all.files)+len(waiting) > maxFolderFiles {
			return all, errTooManyFiles
		}
	}
	return all, nil
}

// chooseFiles returns the files of a folder that are to be read, and the others. Agent programs and load tools write
// files of many kinds, so where their logs or results are, only those are read. Subfolders count for agents' logs, and
// wherever the folder has no files of its own.
func (b *batch) chooseFiles(top listing) (chosen, unread []string, err error) {
	kinds := kindCache{batch: b, known: map[string]formatKind{}}
	isAgentHome := func(folder string) bool { return slices.Contains(agentHomes, filepath.Base(folder)) }
	mayHaveAgents := slices.ContainsFunc(top.folders, isAgentHome) || len(kinds.of(agentLog, top.files)) > 0
	scope := top
	if len(top.files) == 0 || mayHaveAgents {
		whole, err := top.withSubfolders()
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", b.root, err)
		}
		if logs := kinds.of(agentLog, whole.files); len(logs) > 0 {
			return logs, without(slices.Concat(whole.companions, whole.files), logs), nil
		}
		if len(top.files) == 0 {
			scope = whole
		}
	}

	chosen = scope.files
	results := kinds.of(benchmark, scope.files)
	if len(results) > 0 {
		chosen = results
	} else if slices.ContainsFunc(chosen, hasParquetName) {
		chosen = slices.DeleteFunc(slices.Clone(chosen), func(path string) bool { return !hasParquetName(path) })
	}
	inOtherFolder := func(path string) bool { return filepath.Dir(path) != filepath.Dir(results[0]) }
	isOfRun := func(path string) bool {
		return filepath.Base(filepath.Dir(path)) == layout.Manifests || isOwnParquet(path)
	}
	holdsRuns := len(top.files) == 0 &&
		(slices.ContainsFunc(scope.files, isOfRun) || slices.ContainsFunc(results, inOtherFolder))
	if len(chosen) == 0 || holdsRuns {
		return nil, nil, fmt.Errorf("%s: %w", b.root, traces.ErrNoTrace)
	}
	return chosen, without(slices.Concat(scope.companions, scope.files, scope.folders), chosen), nil
}

// without returns the paths that are not among some others.
func without(paths, others []string) []string {
	sorted := slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(paths, func(path string) bool {
		_, found := slices.BinarySearch(sorted, path)
		return found
	})
}

// kindCache finds what wrote each file, and looks into it only once.
type kindCache struct {
	batch *batch
	known map[string]formatKind
}

// of returns the files that are of a kind.
func (c kindCache) of(kind formatKind, paths []string) (found []string) {
	for _, path := range paths {
		if _, known := c.known[path]; !known {
			c.known[path] = plainLog
			if format := c.batch.formatOf(path); format != nil {
				c.known[path] = format.kind
			}
		}
		if c.known[path] == kind {
			found = append(found, path)
		}
	}
	return found
}

// partition returns the columns that a partitioned export keeps in the names of its folders, such as model=llama.
func (f *file) partition() (columns rawjson.Object) {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(f.batch.nameOf(f.path))), "/") {
		name, escaped, isColumn := strings.Cut(folder, "=")
		value, err := url.PathUnescape(escaped)
		if isColumn && err == nil {
			columns = columns.With(name, rawjson.Quote(strings.TrimPrefix(value, "__HIVE_DEFAULT_PARTITION__")))
		}
	}
	return columns
}
