package main

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// refuseToOverwrite lets a command replace only a file with nothing in it.
func refuseToOverwrite(path, advice string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return fmt.Errorf("%s already exists; %s", path, advice)
	}
	return nil
}

func writeOutput(path string, force bool, write func(io.Writer) error) error {
	if err := refuseToOverwrite(path, "choose another name, or add --force"); err != nil && !force {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
