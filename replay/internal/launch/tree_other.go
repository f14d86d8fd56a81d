//go:build !unix

package launch

import (
	"errors"
	"os"
	"os/exec"
)

// tree is never made here.
type tree struct{}

func shield(*exec.Cmd) {}

func startTree(*exec.Cmd, string, *os.File) (*tree, error) {
	return nil, errors.New("launching an engine needs Linux or macOS; start it yourself, and give only its URL")
}

func (*tree) members() []int { return nil }
func (*tree) signal(bool)    {}
func (*tree) release()       {}
