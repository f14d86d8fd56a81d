package traces

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// Trials splits a run by workload and load, in the order in which they were first
// replayed; the rounds of each stay together. Any other trace is its own only
// trial. The parts can be read until t is closed, and need no closing themselves.
func (t *Trace) Trials() []*Trace {
	var trials []*Trace
	ofWriter := map[string]*Trace{}
	for _, m := range t.manifests {
		i := slices.IndexFunc(trials, func(trial *Trace) bool {
			first := trial.manifests[0].Settings
			return first.Workload == m.Settings.Workload && first.Load == m.Settings.Load
		})
		if i < 0 {
			part := *t
			part.files, part.groups, part.manifests = nil, nil, nil
			i, trials = len(trials), append(trials, &part)
		}
		trials[i].manifests, ofWriter[m.Writer] = append(trials[i].manifests, m), trials[i]
	}
	for _, group := range t.groups {
		trial := ofWriter[t.writers[group]]
		if trial == nil {
			return []*Trace{t}
		}
		trial.groups = append(trial.groups, group)
	}
	if len(trials) < 2 {
		return []*Trace{t}
	}
	return trials
}

// JoinTrials makes one run again of some of its [Trace.Trials].
func JoinTrials(trials []*Trace) *Trace {
	joined := *trials[0]
	for _, trial := range trials[1:] {
		joined.groups, joined.manifests = slices.Concat(joined.groups, trial.groups), slices.Concat(joined.manifests, trial.manifests)
	}
	joined.files, joined.groups = nil, slices.Clone(joined.groups)
	joined.sortGroups()
	return &joined
}

// SetAside moves all that a writer stored in dir to a trace folder of its own
// below dir, which it returns. Readers of dir no longer see those rows. It fails
// if the writer is alive. If it is cut short, it can be called again.
func SetAside(dir, writer string) (string, error) {
	if !filepath.IsLocal(writer) || filepath.Base(writer) != writer {
		return "", fmt.Errorf("%q is not the name of a writer", writer)
	}
	from, to := folder(dir), folder(filepath.Join(dir, unfinishedFolder, writer))
	if err := os.MkdirAll(filepath.Join(dir, journalFolder), folderMode); err != nil {
		return "", err
	}
	lock := flock.New(from.lock(writer), flock.SetPermissions(fileMode))
	if dead, err := lock.TryLock(); !dead {
		return "", errors.Join(fmt.Errorf("another process is still writing to %s", dir), err)
	}
	err := from.adopt(writer)
	if err == nil {
		err = from.move(writer, to)
	}
	return string(to), errors.Join(err, releaseLock(lock))
}

// move takes the manifest last, since that is how a writer is found.
func (f folder) move(writer string, to folder) error {
	segments, err := f.names("", segmentSuffix)
	move := func(from, to string) {
		if _, missing := os.Stat(from); err == nil && missing == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(to), folderMode), os.Rename(from, to))
		}
	}
	for _, name := range segments {
		if writerOf(name) == writer {
			move(f.segment(name), to.segment(name))
		}
	}
	move(f.metrics(writer), to.metrics(writer))
	move(f.profile(writer), to.profile(writer))
	move(f.manifest(writer), to.manifest(writer))
	return err
}
