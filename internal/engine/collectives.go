package engine

import "regexp"

var (
	peerToPeerOff      = regexp.MustCompile(`\bNCCL_P2P_DISABLE=1\b`)
	customAllReduceOff = regexp.MustCompile(` --disable.custom.all.reduce\b`)
)

// adviseOnCollectives returns the adviser on slow collectives for an engine that uses NCCL. byLayers is the
// engine's setting for a pipeline in place of tensor parallelism.
func adviseOnCollectives(byLayers string) Adviser {
	return func(d Deployment) string {
		var undo []string
		if d.shows(peerToPeerOff) {
			undo = append(undo, "Unset NCCL_P2P_DISABLE, unless the ranks hang without it.")
		}
		if d.shows(customAllReduceOff) {
			undo = append(undo, "Leave out --disable-custom-all-reduce.")
		}
		return sentences(append(undo,
			"Use nvidia-smi topo -m and NCCL_DEBUG=INFO to check that the ranks communicate directly, "+
				"not through host memory or a socket.",
			"If the GPUs have no fast link, try "+byLayers+". That sends far less data between the GPUs.")...)
	}
}
