package engine

import (
	"regexp"
	"slices"
	"strings"
)

// FindingID names a finding of the analyzer. docs/findings.md lists them.
type FindingID string

// Adviser returns what to try on a deployment, or "" if the general advice of the finding is all there is.
type Adviser func(Deployment) string

// always returns an adviser whose advice depends on nothing.
func always(advice string) Adviser {
	return func(Deployment) string { return advice }
}

// Deployment is what is known of the way in which an engine ran. The zero value knows nothing, and gets the
// advice for the engine's latest version with its default settings.
type Deployment struct {
	// Version is the engine's version, or empty if it is not known.
	Version string
	// Evidence holds texts that show settings: the launch command and its environment, the telling parts of the
	// log, and the names of the functions in the profile. It may hold keys, so it is only searched.
	Evidence []string
	// Launch is the environment and the command that started the engine. It is empty if they are not known.
	Launch Words
	// DecodeGraphs and PrefillGraphs are set if the profile has a step of that phase that ran in CUDA graphs.
	// FullGraphs is set if one ran as a single graph.
	DecodeGraphs, PrefillGraphs, FullGraphs bool
}

// shows reports whether any of the evidence matches a pattern.
func (d Deployment) shows(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(d.Evidence, pattern.MatchString)
}

// unless returns advice, or "" if the evidence shows that it has been followed already.
func (d Deployment) unless(followed, advice string) string {
	if d.shows(regexp.MustCompile(followed)) {
		return ""
	}
	return advice
}

// releaseNumber matches the numbers of a version such as v0.11.0rc2 or b9222-abc.
var releaseNumber = regexp.MustCompile(`^[vb]?(\d+)(?:\.(\d+))?(?:\.(\d+))?`)

// before reports whether the engine is known to be older than a version. A build from source that calls itself
// 0.0 or 0.1 is of no known version.
func (d Deployment) before(version ...int64) bool {
	parts := releaseNumber.FindStringSubmatch(d.Version)
	if parts == nil {
		return false
	}
	own := []int64{count(parts[1]), count(parts[2]), count(parts[3])}
	return slices.Compare(own, []int64{0, 2}) >= 0 && slices.Compare(own, version) < 0
}

// sentences joins those of some sentences that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

// expandableSegments is the advice against the allocator's churn that every engine on PyTorch shares.
func expandableSegments(d Deployment) string {
	return d.unless(`expandable_segments:True`, "Or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.")
}

// Overlaps reports whether a deployment is known to prepare each step while the one before runs.
func (k *Kind) Overlaps(d Deployment) bool {
	return k.overlapOn != nil && d.shows(k.overlapOn)
}

// adviseOnOffloading is the advice against keeping weights on the CPU that vLLM and SGLang share.
func adviseOnOffloading(byGroups bool, tensorFlag string) string {
	flag := "--cpu-offload-gb"
	if byGroups {
		flag = "--offload-group-size"
	}
	return "Leave out " + flag + ", which uploads the offloaded weights to the GPU in every step. " +
		"If the weights then do not fit, raise " + tensorFlag + " or use a smaller quantization."
}
