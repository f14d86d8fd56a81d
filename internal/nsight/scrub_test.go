package nsight_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/reprise/reprise/internal/nsight"
	"github.com/reprise/reprise/internal/testenv"
)

func newExport(t *testing.T, statements string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "profile.sqlite")
	db, err := sqlite3.Open(path)
	testenv.Check(t, err)
	testenv.Check(t, db.Exec(statements))
	testenv.Check(t, db.Close())
	return path
}

func queryTexts(t *testing.T, path, query string) (texts []string) {
	t.Helper()
	db, err := sqlite3.Open(path)
	testenv.Check(t, err)
	rows, _, err := db.Prepare(query)
	testenv.Check(t, err)
	for rows.Step() {
		texts = append(texts, rows.ColumnText(0))
	}
	testenv.Check(t, rows.Close())
	testenv.Check(t, db.Close())
	return texts
}

func TestScrubLeavesNoByteOfAKey(t *testing.T) {
	// The export lacks one of the tables, as those of some versions do. A deleted row leaves its bytes in a free page.
	path := newExport(t, `
		PRAGMA secure_delete=OFF;
		CREATE TABLE StringIds (value TEXT);
		CREATE TABLE TARGET_INFO_SYSTEM_ENV (value TEXT);
		INSERT INTO StringIds VALUES ('gemm_kernel'), ('serve --key it''s-a-key'), ('A=1' || char(0) || 'B=neighbour');
		INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('KEY=it''s-a-key');
		CREATE TABLE old AS SELECT 'left over: it''s-a-key';
		DROP TABLE old`)
	testenv.Check(t, nsight.Scrub(path, []string{"it's-a-key", "gemm"}))

	got := queryTexts(t, path, "SELECT value FROM StringIds UNION ALL SELECT value FROM TARGET_INFO_SYSTEM_ENV")
	if want := []string{"gemm_kernel", "serve --key [redacted]", "", "KEY=[redacted]"}; !slices.Equal(got, want) {
		t.Errorf("the export has %q, want %q", got, want)
	}
	for _, secret := range []string{"a-key", "neighbour"} {
		if bytes.Contains(testenv.Read(t, path), []byte(secret)) {
			t.Errorf("the file still holds %q", secret)
		}
	}
}

func TestAnExportThatCannotBeScrubbedIsRemoved(t *testing.T) {
	path := newExport(t, "CREATE TABLE other (value TEXT)")
	err := nsight.Scrub(path, []string{"it's-a-key"})
	if err == nil || err.Error() != "the export could not be cleared of API keys, so it was deleted" {
		t.Errorf("got %v, want an error that quotes nothing", err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the export is still there")
	}
}
