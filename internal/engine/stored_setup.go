package engine

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/traces"
)

// StoredSetup returns how an engine was set up, by a run's manifests. Later rounds count before earlier ones.
func StoredSetup(manifests []traces.Manifest) traces.Setup {
	var setup traces.Setup
	for _, manifest := range slices.Backward(manifests) {
		setup = setup.Or(setupOfManifest(manifest.Engine))
	}
	return setup
}

// setupOfManifest returns what one manifest says of its engine's setup.
func setupOfManifest(stored traces.Engine) traces.Setup {
	var setup traces.Setup
	if stored.Setup != nil {
		setup = *stored.Setup
	}
	if stored.ContextTokens > 0 {
		setup.ContextTokens = &stored.ContextTokens
	}
	launch := stored.Launch
	if launch == nil {
		return setup
	}
	// A run of an earlier release has only its launch, and the end of the log after a crash.
	kind := cmp.Or(Named(stored.Name), Unknown)
	if stored.Setup == nil {
		setup = setup.Or(kind.SetupByLaunch(WordsOf(launch.Command, launch.Env)))
	}
	if setup.Crash == nil && len(launch.LogTail) > 0 {
		setup.Crash = CrashIn(launch.LogTail)
	}
	return setup
}

// StoredCrash returns the cause of the crash that one manifest's engine had, or "" if none is known.
func StoredCrash(stored traces.Engine) string {
	return *cmp.Or(setupOfManifest(stored).Crash, new(""))
}
