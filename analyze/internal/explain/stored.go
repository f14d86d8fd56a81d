package explain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/analyze/internal/gpu"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/layout"
	"github.com/reprise/reprise/traces"
)

// Stored is the profile that a replay stored with a run.
type Stored struct {
	// Files holds the profile's files. If it is empty, Missing says why.
	Files   []string
	Missing string
	// Engine is the engine whose profile it is, or nil if the run does not tell.
	Engine *engine.Kind
	// Log is the path of the engine's log, or empty if there is none.
	Log string
}

// FindStored returns the profile of a run's latest profiled round.
func FindStored(run *traces.Trace) Stored {
	for _, manifest := range slices.Backward(run.Manifests()) {
		if manifest.Profile != nil {
			return storedBy(manifest, run.Folder())
		}
	}
	return Stored{Missing: "the run has no profile (`reprise replay --profile` records one)"}
}

func storedBy(manifest traces.Manifest, folder string) Stored {
	var stored Stored
	kind := cmp.Or(engine.Named(manifest.Engine.Name), engine.Generic)
	// An engine that wraps another, or simulates one, does not say what its profile looks like.
	if kind != engine.Generic && !kind.Wraps && !kind.Profiler.Returns {
		stored.Engine = kind
	}
	if launch := manifest.Engine.Launch; launch != nil && filepath.IsLocal(launch.Log) {
		stored.Log = filepath.Join(folder, launch.Log)
	}
	dir := layout.Folder(folder).Profile(manifest.Writer)
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		// A folder without a profile is reported below, as an absent one is.
		stored.Files, _ = gpu.ExpandFolders([]string{dir})
	}
	switch {
	case len(stored.Files) > 0:
	case manifest.Profile.Failure != "" || manifest.Status != traces.Complete:
		stored.Missing = "the profiled round left no profile: " +
			cmp.Or(manifest.Profile.Failure, string(manifest.Status))
	default:
		stored.Missing = "the profile is on the engine's side; copy it into " + dir
	}
	return stored
}

// DeploymentOf returns what a run's latest manifest says of its engine's version and launch command.
func DeploymentOf(run *traces.Trace) engine.Deployment {
	var d engine.Deployment
	for _, manifest := range run.Manifests() {
		d.Version = cmp.Or(manifest.Engine.Version, d.Version)
		if launch := manifest.Engine.Launch; launch != nil {
			d.Evidence = append([]string{strings.Join(launch.Command, " ")}, launch.Env...)
			d.Launch = engine.WordsOf(launch.Command, launch.Env)
		}
	}
	return d
}
