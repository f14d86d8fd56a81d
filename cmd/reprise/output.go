package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/reprise/reprise/internal/remote"
)

// refuseToOverwrite lets a command replace only a file with nothing in it.
func refuseToOverwrite(path, advice string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return fmt.Errorf("%s already exists; %s", path, advice)
	}
	return nil
}

func checkOutput(path string, force bool) error {
	if remote.Is(path) {
		return checkObject(path, force)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() || os.IsPathSeparator(path[len(path)-1]) {
		return fmt.Errorf("%s is not a file; give the name of one", path)
	}
	if force {
		return nil
	}
	return refuseToOverwrite(path, "choose another name, or add --force")
}

// writeOutput makes a file appear whole, with mode 0600, or not at all.
func writeOutput(path string, force bool, write func(io.Writer) error) error {
	if remote.Is(path) {
		return writeObject(path, write)
	}
	if err := errors.Join(checkOutput(path, force), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer removeIfInterrupted(file.Name())()
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// removeIfInterrupted makes a signal remove the file and end the program, until stop is called.
func removeIfInterrupted(path string) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if _, interrupted := <-signals; interrupted {
			_ = os.Remove(path) // it may have been renamed already
			os.Exit(exitFailed)
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
