// Package scratch makes temporary files that may hold prompts.
package scratch

import (
	"errors"
	"os"
)

// File can be read only by its owner, and is gone once it is closed.
type File struct {
	*os.File
	named bool
}

// Create makes one in the system's temporary folder.
func Create() (*File, error) {
	file, err := os.CreateTemp("", "reprise-")
	if err != nil {
		return nil, err
	}
	// Where the system allows it the name goes at once, so that no kill leaves prompts behind.
	return &File{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Close also removes it.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.Name()))
	}
	return err
}
