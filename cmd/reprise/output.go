package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/cmd/reprise/internal/remote"
	"github.com/reprise/reprise/cmd/reprise/internal/s3sync"
	"github.com/reprise/reprise/cmd/reprise/internal/temporary"
	"github.com/reprise/reprise/internal/layout"
)

// checkOutput reports why a file cannot be written at a local path or an S3 address. With force, it may replace one.
func checkOutput(path string, force bool) error {
	if remote.Is(path) {
		return s3sync.CheckObject(context.Background(), path, force)
	}
	info, err := os.Stat(path)
	isSpecial := err == nil && !info.Mode().IsRegular()
	if isSpecial || os.IsPathSeparator(path[len(path)-1]) {
		return fmt.Errorf("%s is not a file; give the name of one", path)
	}
	if force {
		return nil
	}
	return refuseToOverwrite(path, "choose another name, or add --force")
}

// refuseToOverwrite returns an error that ends in the advice if a file exists and is not empty.
func refuseToOverwrite(path, advice string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return fmt.Errorf("%s already exists; %s", path, advice)
	}
	return nil
}

// writeOutput makes a file or an S3 object appear whole, or not at all.
func writeOutput(path string, force bool, write func(io.Writer) error) error {
	return writeFileOrObject(context.Background(), path, force, write)
}

// writeWithProgress is [writeOutput] as a task on the progress line. howFar may be nil.
func (c *console) writeWithProgress(path string, force bool, howFar func() string, write func(io.Writer) error) error {
	// The upload follows the writing, whose task covers it until then.
	ctx, upload := c.beginTransfer(context.Background(), "saving "+path)
	defer upload.End()
	return writeFileOrObject(ctx, path, force, func(w io.Writer) error {
		defer c.progress.Begin("writing "+path, howFar).End()
		return write(w)
	})
}

func writeFileOrObject(ctx context.Context, path string, force bool, write func(io.Writer) error) error {
	if remote.Is(path) {
		return s3sync.WriteObject(ctx, path, func(local string) error { return writeFile(local, false, write) })
	}
	return writeFile(path, force, write)
}

// writeFile writes a hidden file with mode 0600 beside path, and renames it once it is complete.
func writeFile(path string, force bool, write func(io.Writer) error) error {
	if err := checkOutput(path, force); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, layout.FolderMode); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	temporary.Add(file.Name())
	err = writeAndClose(file, write)
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// writeAndClose fills a file and syncs it. It closes the file even after an error.
func writeAndClose(file *os.File, write func(io.Writer) error) error {
	err := write(file)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// sameFile reports whether two paths lead to one file that exists.
func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
