package nsight

import (
	"errors"
	"fmt"
	"os"

	"github.com/ncruces/go-sqlite3"
)

// shortestKey is the length below which a key is taken for a placeholder, which could be part of a kernel's name.
const shortestKey = 8

// tablesWithKeys lists the tables whose value column may hold a command line or an environment.
var tablesWithKeys = []string{"StringIds", "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"}

// Scrub removes the keys from an export, and also the environments of the machine's other processes. An export that
// opens but cannot be cleared is deleted.
func Scrub(export string, keys []string) error {
	db, err := sqlite3.OpenFlags(export, sqlite3.OPEN_READWRITE)
	if err != nil {
		return err
	}
	err = scrub(db, keys)
	err = errors.Join(err, db.Close())
	if err != nil {
		// SQLite's own message is left out, since it may quote a statement that holds a key.
		err = errors.New("the export could not be cleared of API keys, so it was deleted")
		return errors.Join(err, os.Remove(export))
	}
	return nil
}

func scrub(db *sqlite3.Conn, keys []string) error {
	// nsys stores the environments of other processes as strings with NUL bytes, to which no row refers.
	err := db.Exec(`
		PRAGMA journal_mode=MEMORY;
		PRAGMA secure_delete=ON;
		UPDATE StringIds SET value = '' WHERE instr(CAST(value AS BLOB), x'00') > 0`)
	if err != nil || len(keys) == 0 {
		return err
	}
	for _, table := range tablesWithKeys {
		if !hasColumn(db, table, "value") {
			continue
		}
		if err := replaceKeys(db, table, keys); err != nil {
			return err
		}
	}
	// Pages that were split still hold old copies of rows.
	return db.Exec("VACUUM")
}

func hasColumn(db *sqlite3.Conn, table, column string) bool {
	_, _, _, _, _, err := db.TableColumnMetadata("", table, column)
	return err == nil
}

func replaceKeys(db *sqlite3.Conn, table string, keys []string) error {
	const update = `UPDATE %s SET value = replace(value, %[2]s, '[redacted]') WHERE instr(value, %[2]s) > 0`
	for _, key := range keys {
		if len(key) < shortestKey {
			continue
		}
		if err := db.Exec(fmt.Sprintf(update, table, sqlite3.Quote(key))); err != nil {
			return err
		}
	}
	return nil
}
