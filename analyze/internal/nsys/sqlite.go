package nsys

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

const (
	sqliteMagic      = "SQLite format 3\x00"
	sqliteHeaderSize = 100
	exportAdvice     = "nsys export -t sqlite -o profile.sqlite REPORT.nsys-rep"
)

// checkFile names what a file is when it is not a whole SQLite database.
func checkFile(path string) (err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("no such file; check the path")
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("this is a folder; give an Nsight Systems SQLite export (" + exportAdvice + ")")
	}
	header, err := io.ReadAll(io.LimitReader(file, sqliteHeaderSize))
	switch {
	case err != nil:
		return err
	case len(header) == 0:
		return errors.New("the file is empty; export it again: " + exportAdvice)
	case !bytes.HasPrefix(header, []byte(sqliteMagic[:min(len(header), len(sqliteMagic))])):
		return errors.New(describeOtherFile(header))
	case len(header) < sqliteHeaderSize || info.Size() < declaredSize(header):
		return fmt.Errorf("the SQLite file is cut short, at %d bytes; copy or export it again", info.Size())
	}
	return nil
}

// declaredSize is 0 if the header does not vouch for its page count.
func declaredSize(header []byte) int64 {
	if !bytes.Equal(header[24:28], header[92:96]) {
		return 0
	}
	pageSize := int64(binary.BigEndian.Uint16(header[16:]))
	if pageSize == 1 {
		pageSize = 65536
	}
	return pageSize * int64(binary.BigEndian.Uint32(header[28:]))
}

func describeOtherFile(header []byte) string {
	for _, kind := range []struct{ magic, text string }{
		{"NVIDIA Tegra Profiler Report", "this is an nsys report, not an export; run: " + exportAdvice},
		{"PAR1", "this is a Parquet file; for a trace use `reprise inspect`, and for a profile: " + exportAdvice},
		{"\xfd7zXZ", "the file is compressed with xz; unpack it first"},
		{"\x1f\x8b", "the file is compressed with gzip; unpack it first"},
		{"\x28\xb5\x2f\xfd", "the file is compressed with zstd; unpack it first"},
	} {
		if bytes.HasPrefix(header, []byte(kind.magic)) {
			return kind.text
		}
	}
	return "not an Nsight Systems SQLite export; make one with: " + exportAdvice
}

// database reads tables by column name. Any table may be absent.
type database struct {
	conn *sqlite3.Conn
	// tables holds each table's columns, in lower case. Views are left out: they
	// would run the file's own SQL.
	tables map[string]map[string]bool
}

func openDatabase(path string) (*database, error) {
	if err := checkFile(path); err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// "immutable" keeps SQLite from creating any file beside the input.
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: "immutable=1"}
	conn, err := sqlite3.OpenFlags(uri.String(), sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	db := &database{conn: conn, tables: map[string]map[string]bool{}}
	err = db.query(`SELECT t.name, lower(c.name) FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.rootpage > 0`,
		func(row *sqlite3.Stmt) {
			table := row.ColumnText(0)
			if db.tables[table] == nil {
				db.tables[table] = map[string]bool{}
			}
			db.tables[table][row.ColumnText(1)] = true
		})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return db, nil
}

func (db *database) query(sql string, visit func(*sqlite3.Stmt)) error {
	statement, _, err := db.conn.Prepare(sql)
	if err == nil {
		for statement.Step() {
			visit(statement)
		}
		err = statement.Err()
		_ = statement.Close() // it repeats that error
	}
	if err != nil {
		return fmt.Errorf("the SQLite file is damaged (%w); copy or export it again", err)
	}
	return nil
}

// scan visits a table's rows. A column whose name ends in "?" is optional, and
// is null where the table lacks it.
func (db *database) scan(table string, columns []string, visit func(*sqlite3.Stmt)) error {
	present := db.tables[table]
	if present == nil {
		return nil
	}
	selected := make([]string, len(columns))
	for i, column := range columns {
		name, optional := strings.CutSuffix(column, "?")
		switch {
		case present[strings.ToLower(name)]:
			selected[i] = sqlite3.QuoteIdentifier(name)
		case optional:
			selected[i] = "NULL"
		default:
			return fmt.Errorf("table %s has no column %s; export the profile again with a current nsys", table, name)
		}
	}
	if err := db.query("SELECT "+strings.Join(selected, ", ")+" FROM "+table, visit); err != nil {
		return fmt.Errorf("table %s: %w", table, err)
	}
	return nil
}
