// Package testenv gives tests what lies outside the repository: reference data,
// real engines and other programs. Where one is missing a test is skipped with
// the reason, unless CI is set: then it fails.
package testenv

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/reprise/reprise/traces"
)

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// Root is the top of the repository.
func Root() string { return root }

// root is found before any test can change the working folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Data returns a path in ../shared/data.
func Data(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		missing(tb, "needs the reference data ../shared/data/"+name)
	}
	return path
}

// Read returns a file's contents.
func Read(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	Check(tb, err)
	return data
}

// Write makes a file in a new temporary folder.
func Write(tb testing.TB, name string, data []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	Check(tb, os.WriteFile(path, data, 0o600))
	return path
}

// Unpacked returns a temporary copy of an .xz file in ../shared/data.
func Unpacked(tb testing.TB, name string) string {
	tb.Helper()
	packed, err := os.Open(Data(tb, name+".xz"))
	Check(tb, err)
	reader, err := xz.NewReader(bufio.NewReader(packed))
	Check(tb, err)
	data, err := io.ReadAll(reader)
	Check(tb, err)
	Check(tb, packed.Close())
	return Write(tb, filepath.Base(name), data)
}

// Program finds a program on PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(tb, "needs "+name+" on PATH; .ci/run shows how to install it")
	}
	return path
}

// Python finds an interpreter that can import the modules, given as "a, b".
func Python(tb testing.TB, modules string) string {
	tb.Helper()
	python := Program(tb, "python3")
	if exec.CommandContext(tb.Context(), python, "-c", "import "+modules).Run() != nil {
		missing(tb, "needs the Python packages "+modules)
	}
	return python
}

// Record writes rows as a sealed trace, and returns its folder.
func Record(tb testing.TB, rows ...traces.Row) string {
	tb.Helper()
	dir := tb.TempDir()
	recorder, err := traces.NewRecorder(dir, traces.Manifest{Command: "capture"}, traces.RecorderOptions{})
	Check(tb, err)
	for i := range rows {
		Check(tb, recorder.Append(&rows[i]))
	}
	Check(tb, recorder.Close(traces.Complete))
	return dir
}

// Open opens a trace until the end of the test.
func Open(tb testing.TB, path string) *traces.Trace {
	tb.Helper()
	trace, err := traces.Open(path)
	Check(tb, err)
	tb.Cleanup(func() { Check(tb, trace.Close()) })
	return trace
}

// Rows reads a whole trace, with its text.
func Rows(tb testing.TB, path string) (rows []traces.Row) {
	tb.Helper()
	trace, err := traces.Open(path)
	Check(tb, err)
	for row, err := range trace.RowsWithText() {
		Check(tb, err)
		rows = append(rows, row)
	}
	Check(tb, trace.Close())
	return rows
}
