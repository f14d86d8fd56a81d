package traces

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"
)

// Manifest is what one writer of a folder says about its work.
type Manifest struct {
	Format int `json:"format"`
	// Writer is unique, and starts the names of the writer's files.
	Writer string `json:"writer"`
	// Command is "capture" or "replay".
	Command string    `json:"command"`
	Status  Status    `json:"status"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`

	Engine   Engine   `json:"engine"`
	Settings Settings `json:"settings"`

	// Rows and Dropped count the requests that were stored and those that could
	// not be. After a crash they may be a second out of date.
	Rows    int64 `json:"rows"`
	Dropped int64 `json:"dropped"`
	// ExpiredSegments counts the segments deleted to meet an age or disk limit.
	ExpiredSegments int64 `json:"expired_segments,omitzero"`
	// Notes are caveats that every report on the trace repeats.
	Notes []string `json:"notes,omitempty"`
}

// Status is the state of a writer.
type Status string

// The states of a writer. One that was killed stays Running until a later
// writer seals its journals.
const (
	Running     Status = "running"
	Complete    Status = "complete"
	Interrupted Status = "interrupted"
	Crashed     Status = "crashed"
)

// Engine is the server that answered. Unknown fields are empty.
type Engine struct {
	Name string `json:"name,omitempty"`
	// URL has no credentials, path or query.
	URL   string `json:"url,omitempty"`
	Model string `json:"model,omitempty"`
}

// Settings are the writer's options that bear on how its rows are read.
type Settings struct {
	// Content is "bodies" or "hashes".
	Content string `json:"content,omitempty"`
	// Sample is the share of sessions that a capture recorded.
	Sample float64 `json:"sample,omitzero"`
	// Target is the name that a replay gave its engine.
	Target string  `json:"target,omitempty"`
	Speed  float64 `json:"speed,omitzero"`
}

func (f folder) readManifest(writer string) (Manifest, error) {
	var m Manifest
	text, err := os.ReadFile(f.manifest(writer))
	if err != nil {
		return m, err
	}
	if err = json.Unmarshal(text, &m); err == nil {
		err = checkVersion(strconv.Itoa(m.Format))
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", f.manifest(writer), err)
	}
	return m, nil
}

// writeManifest works on a full disk, which is when the count of dropped rows
// matters most: the file is padded, so that it can be overwritten where it lies.
func (f folder) writeManifest(m Manifest) error {
	const paddedSize = 1024
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	text = append(text, bytes.Repeat([]byte(" "), paddedSize-1-len(text)%paddedSize)...)
	text = append(text, '\n')

	path := f.manifest(m.Writer)
	write := func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}
	if err = writeAtomically(path, path+temporarySuffix, write); err == nil {
		return nil
	}
	file, openErr := os.OpenFile(path, os.O_WRONLY, fileMode)
	if openErr != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
