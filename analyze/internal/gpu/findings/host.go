package findings

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/account"
	"github.com/reprise/reprise/analyze/internal/gpu/host"
	"github.com/reprise/reprise/analyze/internal/gpu/steps"
	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/percentile"
)

// hostLoss says which time a rule owns, of that in which a GPU waited for its host.
type hostLoss struct {
	// where completes the sentence "The GPU lost 5ms".
	where string
	// kinds lists the kinds of loss that the rule owns, unless another rule claims them.
	kinds []account.Loss
	// claims, unless nil, takes a loss from its usual owner. No two rules may claim the same loss.
	claims func(*judge, stepLoss) bool
	// details, unless nil, returns more sentences of evidence, each with a space before it.
	details func(*judge, *account.GPU) string
	// warmsUp is set if the first step of each kind has this loss even in a healthy engine.
	warmsUp bool
	// repeatsWithin, unless nil, says whether many losses in one step show that the rule's fault will recur.
	// Without it they do, unless the rule warmsUp.
	repeatsWithin func(*judge, stepOnGPU) bool
	// isOnePiece is set if a step's losses are parts of one piece of work, however unevenly that falls into gaps.
	// Where no other steps show what is usual, only a stall is then set apart.
	isOnePiece bool
	// inOneStep, unless nil, words the finding if the loss repeats only within steps.
	inOneStep *wording
}

// stepLoss is one kind of loss in one step.
type stepLoss struct {
	kind   account.Loss
	step   stepOnGPU
	habits *habits
}

// isLaunchingInDecode reports whether a decode step waited for its kernels to be launched.
func (l stepLoss) isLaunchingInDecode() bool {
	return l.step.Phase == steps.Decode && (l.kind == account.Launching || l.kind == account.GraphBreak)
}

// habits are what a GPU's steps usually do. Each step is judged against them.
type habits struct {
	// usualGap is the median time between two steps while requests wait.
	usualGap int64
	// largestGraph is the most tokens that were decoded in one whole graph.
	largestGraph int64
	// lastGraph is the index of the last step that ran as a whole graph, or None.
	lastGraph int32
	// rebuilds counts the steps in which a graph was built or updated.
	rebuilds int
	// stallsAreRare is set if at most a quarter of the steps have a stall.
	stallsAreRare bool
	// firsts holds the index of the first step of each kind, and alike counts the steps of each.
	firsts map[stepKind]int32
	alike  map[stepKind]int
	// oneOffTime is the time that did not repeat.
	oneOffTime int64
}

func (j *judge) observeHabits(gpu *account.GPU) *habits {
	h := &habits{lastGraph: timeline.None, firsts: map[stepKind]int32{}, alike: map[stepKind]int{}}
	var beforeDecodes, beforeUnknown []int64
	var all, stalled int
	for step := range j.stepsOf(gpu) {
		all++
		if h.alike[step.kind()] == 0 {
			h.firsts[step.kind()] = step.index
		}
		h.alike[step.kind()]++
		if step.use.Lost[account.Stall] > 0 {
			stalled++
		}
		if step.Rebuilds {
			h.rebuilds++
		}
		if step.Mode == steps.Full {
			h.lastGraph = step.index
		}
		if step.Mode == steps.Full && step.Phase == steps.Decode {
			h.largestGraph = max(h.largestGraph, step.Tokens)
		}
		gap := step.use.Lost[account.BetweenSteps] + step.use.Lost[account.Stall]
		if step.Phase.Decodes() {
			beforeDecodes = append(beforeDecodes, gap)
		} else if step.Phase == steps.UnknownPhase {
			beforeUnknown = append(beforeUnknown, gap)
		}
	}
	h.usualGap = percentile.Of(beforeDecodes, 50)
	if len(beforeDecodes) == 0 {
		h.usualGap = percentile.Of(beforeUnknown, 50)
	}
	h.stallsAreRare = 4*stalled <= all
	return h
}

// divideLosses gives each loss of a GPU to the rule that owns it, if it repeats, and otherwise to the one-offs.
func (j *judge) divideLosses(gpu *account.GPU) map[*rule]tally {
	charges := map[*rule][]charge{}
	for step := range j.stepsOf(gpu) {
		for kind, ns := range j.certainLosses(step, j.habits[gpu]) {
			if ns == 0 {
				continue
			}
			owner := j.ownerOf(stepLoss{account.Loss(kind), step, j.habits[gpu]})
			own := charges[owner]
			if len(own) == 0 || own[len(own)-1].step.index != step.index {
				own = append(own, charge{step: step})
			}
			own[len(own)-1].add(account.Loss(kind), ns, j.habits[gpu])
			charges[owner] = own
		}
	}
	tallies := map[*rule]tally{}
	for _, r := range rules {
		if len(charges[r]) > 0 {
			tallies[r] = j.keepRepeating(gpu, r.host, charges[r])
		}
	}
	return tallies
}

// certainLosses returns a step's losses by kind, without what may have been no load or is priced elsewhere.
func (j *judge) certainLosses(step stepOnGPU, h *habits) [account.Losses]int64 {
	lost := step.use.Lost
	if !h.stallsAreRare {
		lost[step.use.Stalled] += lost[account.Stall]
		lost[account.Stall] = 0
	}
	if !step.Phase.Decodes() {
		// Any more than the usual gap may have been a wait for requests.
		lost[account.BetweenSteps] = min(lost[account.BetweenSteps], h.usualGap)
	}
	if j.drainedTime(step) > 0 {
		for _, kind := range lossesOfDrainedPipeline {
			lost[kind] = 0
		}
	}
	return lost
}

// ownerOf returns the rule that claims a loss, or else the usual owner of its kind.
func (j *judge) ownerOf(loss stepLoss) *rule {
	var usual *rule
	for _, r := range rules {
		if r.host == nil {
			continue
		}
		if r.host.claims != nil && r.host.claims(j, loss) {
			return r
		}
		if slices.Contains(r.host.kinds, loss.kind) {
			usual = r
		}
	}
	return usual
}

// priceHostLoss prices a rule on the stage where it costs most. Of a pipeline of processes only the slowest
// stage counts, since the others have time to spare.
func (j *judge) priceHostLoss(r *rule) Finding {
	stages := j.stages
	if j.pipeline != nil && !j.layout.Engine.GGML && j.pipeline.Overlap > 0.5 {
		stages = []*Stage{j.pipeline.slowestStage()}
	}
	var worst tally
	for _, stage := range stages {
		if shared := j.sharedLoss(r, stage); shared.cost > worst.cost {
			worst = shared
		}
	}
	if worst.cost == 0 {
		return Finding{}
	}
	device := "GPU"
	if j.Ledger.OnCPU {
		device = "engine"
	}
	evidence := fmt.Sprintf("The %s lost %s %s", device, formatDuration(worst.cost), r.host.where)
	if worst.steps > 1 {
		evidence += fmt.Sprintf(". This happened in %d steps, and cost at most %s in one step.",
			worst.steps, formatDuration(worst.worst))
	} else {
		evidence += fmt.Sprintf(". This happened %d times.", worst.occasions)
	}
	if r.host.details != nil {
		evidence += r.host.details(j, worst.gpu)
	}
	f := worst.finding(evidence)
	f.Host = j.describeHost(worst)
	f.inOneStep = worst.inOneStep
	if worst.inOneStep && r.host.inOneStep != nil {
		f.Title = r.host.inOneStep.title
		f.Advice = r.host.inOneStep.advice
	}
	return f
}

// describeHost names the code that has most of a tally's time. Where CUDA calls have most of it, or one-offs would
// blur the sum, it goes by the longest wait that repeats.
func (j *judge) describeHost(t tally) []string {
	times := host.Times{}
	var inHostCode int64
	for _, kind := range t.kinds {
		for stack, ns := range t.gpu.HostTimes[kind] {
			times[stack] += ns
			inHostCode += ns
		}
	}
	isBlurred := 2*inHostCode < t.cost || 2*inHostCode > 3*t.cost
	if isBlurred && t.longest.Ns > 0 {
		return t.longest.Host(j.Ledger, j.Stacks, t.gpu.Index)
	}
	return j.Stacks.Describe(times)
}

// sharedLoss returns what all the ranks of a stage lost to a rule. Any more on one rank shows as a late rank.
func (j *judge) sharedLoss(r *rule, stage *Stage) tally {
	least := j.losses[stage.GPUs[0]][r]
	for _, gpu := range stage.GPUs[1:] {
		if t := j.losses[gpu][r]; t.cost < least.cost {
			least = t
		}
	}
	return least
}
