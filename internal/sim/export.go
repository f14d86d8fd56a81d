package sim

import (
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"
)

//go:embed export.sql
var exportSchema string

// WriteProfile writes the kept steps as an nsys SQLite export, to a file that is
// missing or empty. Call it after [Engine.Run] has returned.
func (e *Engine) WriteProfile(path string) (steps int, err error) {
	db, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	x := &exporter{db: db, statements: map[string]*sqlite3.Stmt{}, names: map[string]int64{}}
	x.err = db.Exec("PRAGMA journal_mode=MEMORY; BEGIN;" + exportSchema)
	x.insert("INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (?)", e.started.UnixNano())
	e.trace(x)
	if x.err == nil {
		x.err = db.Exec("COMMIT")
	}
	for _, statement := range x.statements {
		x.err = errors.Join(x.err, statement.Close())
	}
	if err := errors.Join(x.err, db.Close()); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return len(e.steps), nil
}

// exporter keeps its first error, and does nothing after it.
type exporter struct {
	db          *sqlite3.Conn
	statements  map[string]*sqlite3.Stmt
	names       map[string]int64
	correlation int64
	err         error
}

func (x *exporter) insert(sql string, values ...int64) {
	if x.err == nil && x.statements[sql] == nil {
		var statement *sqlite3.Stmt
		if statement, _, x.err = x.db.Prepare(sql); x.err == nil {
			x.statements[sql] = statement
		}
	}
	for i := 0; i < len(values) && x.err == nil; i++ {
		x.err = x.statements[sql].BindInt64(i+1, values[i])
	}
	if x.err == nil {
		x.err = x.statements[sql].Exec()
	}
}

func (x *exporter) nameID(name string) int64 {
	id, ok := x.names[name]
	if !ok {
		id = int64(len(x.names))
		x.names[name] = id
		x.insert("INSERT INTO StringIds VALUES (?, "+sqlite3.Quote(name)+")", id)
	}
	return id
}

// call returns the id that ties GPU work to the call.
func (x *exporter) call(name string, start, end time.Duration) int64 {
	x.correlation++
	x.insert(`INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, "end", correlationId, nameId) VALUES (?, ?, ?, ?)`,
		int64(start), int64(end), x.correlation, x.nameID(name))
	return x.correlation
}

func (x *exporter) kernel(name string, start, end time.Duration, correlation int64, node int) {
	x.insert(`INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, "end", correlationId, demangledName, shortName, graphNodeId) VALUES (?1, ?2, ?3, ?4, ?4, ?5)`,
		int64(start), int64(end), correlation, x.nameID(name), 1<<32|int64(node))
}

func (x *exporter) copyToHost(start, end time.Duration, correlation int64, bytes int) {
	x.insert(`INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY (start, "end", correlationId, bytes) VALUES (?, ?, ?, ?)`,
		int64(start), int64(end), correlation, int64(bytes))
}
