package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/internal/remote"
	"github.com/reprise/reprise/replay"
)

// staging is where a command keeps its copies of what lives in S3. The zero value has none.
type staging struct {
	dir  string
	keep bool
}

// localFor lays a remote path out so that [staging.shown] can turn it back.
func (s *staging) localFor(place remote.Place) (local string, err error) {
	if s.dir == "" {
		s.dir, err = os.MkdirTemp("", "reprise-s3-")
	}
	return filepath.Join(s.dir, filepath.FromSlash(strings.TrimPrefix(place.String(), remote.Scheme))), err
}

// shown gives the copies in a text their remote names.
func (s *staging) shown(text string) string {
	if s.dir == "" || s.keep {
		return text
	}
	return strings.ReplaceAll(text, s.dir+string(filepath.Separator), remote.Scheme)
}

func (s *staging) remove() {
	if s.dir != "" && !s.keep {
		_ = os.RemoveAll(s.dir) // it is a temporary folder
	}
}

// fetch returns a local path as it is. Of a remote run it takes the profiles only if they are needed.
func (c *console) fetch(ctx context.Context, path string, profiles bool) (string, error) {
	if !remote.Is(path) {
		return path, nil
	}
	place, err := remote.Open(path)
	if err != nil {
		return "", err
	}
	local, err := c.staging.localFor(place)
	if err != nil {
		return "", err
	}
	// The copy holds prompts, so Ctrl-C must not leave it behind.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	names, err := place.Fetch(ctx, local, func(name string) bool {
		return !remote.InFolder(name, layout.Unfinished) && (profiles || !remote.InFolder(name, layout.Profiles) && !remote.InFolder(name, layout.Logs))
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s: nothing is there; check the path", place)
	}
	return local, err
}

// otherURL is a scheme of two letters or more, as one letter is a drive of Windows.
var otherURL = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+]+:/`)

// refuseOtherURLs keeps an output such as gs://bucket from becoming a local folder.
func refuseOtherURLs(flags *pflag.FlagSet) error {
	for _, name := range []string{"output", "html", "markdown", "pprof", "perfetto"} {
		if flag := flags.Lookup(name); flag != nil && otherURL.MatchString(flag.Value.String()) && !remote.Is(flag.Value.String()) {
			return usage("--" + name + " is a local path, or s3://BUCKET/PATH; other stores are reached through AWS_ENDPOINT_URL")
		}
	}
	return nil
}

func defineSpool(flags *pflag.FlagSet, spool *string, otherwise string) {
	flags.StringVar(spool, "spool", "", "with -o s3://, the local `folder` in which files wait to be uploaded (default: "+otherwise+")")
}

// captureMirror takes a spool that outlives the process, so that the next capture uploads what this one could not.
func captureMirror(address, spool string) (*remote.Mirror, error) {
	place, err := remote.Open(address)
	if err == nil && spool == "" {
		if spool, err = os.UserCacheDir(); err != nil {
			err = fmt.Errorf("%w; name a folder with --spool", err)
		}
		spool = filepath.Join(spool, "reprise", "spool", fmt.Sprintf("%.8x", sha256.Sum256([]byte(place.String()))))
	}
	if err != nil {
		return nil, err
	}
	mirror, err := remote.NewMirror(place, spool)
	if err == nil {
		mirror.Drain = true
	}
	return mirror, err
}

// keepUploading says when an outage begins and ends. finish uploads the rest.
func keepUploading(c *console, mirror *remote.Mirror) (finish func() error) {
	const interval, lastTry = 5 * time.Second, time.Minute
	ctx, stop := context.WithCancel(context.Background())
	var uploading sync.WaitGroup
	uploading.Go(func() {
		for down := false; ctx.Err() == nil; {
			switch _, err := mirror.Push(ctx); {
			case err != nil && !down && ctx.Err() == nil:
				c.warn(fmt.Sprintf("%v; segments wait in %s until it works", err, mirror.Dir))
				down = true
			case err == nil && down:
				c.say("uploading to " + mirror.Place.String() + " again")
				down = false
			}
			select {
			case <-ctx.Done():
			case <-time.After(interval):
			}
		}
	})
	return func() error {
		stop()
		uploading.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), lastTry)
		defer cancel()
		if _, err := mirror.Push(ctx); err != nil {
			return fmt.Errorf("%w; the rest is kept in %s, and the next capture with that --spool uploads it", err, mirror.Dir)
		}
		return nil
	}
}

// replayMirror fetches what the targets' runs hold already, so that nothing is overwritten and a plan can resume.
func replayMirror(ctx context.Context, c *console, address, spool string, plan replay.Plan) (*remote.Mirror, error) {
	place, err := remote.Open(address)
	if err == nil && spool == "" {
		spool, err = c.staging.localFor(place)
	}
	if err != nil {
		return nil, err
	}
	var names []string
	for _, t := range plan.Targets {
		names = append(names, t.Name)
	}
	mirror, err := remote.NewMirror(place, spool)
	if err != nil {
		return nil, err
	}
	return mirror, mirror.Pull(ctx, names)
}

// finishUploading keeps the local copy of whatever was not uploaded.
func finishUploading(c *console, mirror *remote.Mirror) error {
	heldBack, err := mirror.Push(c.hurry)
	if c.staging.keep = heldBack || err != nil; err != nil {
		return fmt.Errorf("%w; the runs are kept in %s; copy them over, or replay again with --resume and that as --spool", err, mirror.Dir)
	}
	if heldBack {
		c.say("raw profiles hold environments, so they were not uploaded (--upload-profiles does); they are kept in " + mirror.Dir)
	}
	return nil
}

func checkObject(address string, force bool) error {
	place, err := remote.Open(address)
	if err != nil {
		return err
	}
	if strings.HasSuffix(address, "/") || place.IsFolder(context.Background()) {
		return fmt.Errorf("%s is not a file; give the name of one", address)
	}
	if exists, err := place.Exists(context.Background()); err != nil || !exists || force {
		return err
	}
	return fmt.Errorf("%s already exists; choose another name, or add --force", place)
}

func writeObject(address string, write func(io.Writer) error) error {
	var own staging
	defer own.remove()
	place, err := remote.Open(address)
	if err != nil {
		return err
	}
	local, err := own.localFor(place)
	if err == nil {
		err = writeOutput(local, false, write)
	}
	if err != nil {
		return err
	}
	return place.Put(context.Background(), local)
}
