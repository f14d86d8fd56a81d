package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

// MissingLogLines says what a log of llama.cpp lacks if it does not show its graphs, and how to get that.
const MissingLogLines = "none of llama.cpp's lines about layers or graph splits; start llama-server with -v, " +
	"and also set GGML_SCHED_DEBUG=2 to log where each operation runs"

// MoreLogLines says how to make llama-server log where it puts the model, which later builds do not by default.
const MoreLogLines = "start llama-server with -lv 4"

// ggmlContext matches what comes before a setting of the context, in each version and in ik_llama.cpp.
const ggmlContext = `llama_(?:context|new_context_with_model|init_from_model): `

// ggmlLines lists the lines of the library, which every program on it writes.
var ggmlLines = slices.Concat(ofMainModel([]logLine{
	newLogLine("type ", `(?:file type|model ftype) += (?:all )?(\w+(?: mix| - [SML])?)`, readFileType),
	newLogLine("size ", `(?:print_info: file|print_meta: model) size += ([\d.]+) ([MG]iB)`, readFileSize),
	newLogLine("n_", `(?:print_info|print_meta): n_(vocab|embd) += (\d+)`, readEmbeddingSide),
	markLine("tensors", `loading model tensors|load_tensors: ggml ctx size`, startModel),
	newLogLine("layers", `offloaded (\d+)/(\d+) layers`, readOffloadedLayers),
	newLogLine("layer", `layer +\d+ assigned to device (\S+?),?(?: |$)`, readAssignedLayer),
	newLogLine("buffer", `(\w+): +(\S+) (?:(model|KV|RS|compute) )?buffer size = +([\d.]+) MiB`, readBuffer),
	newLogLine("overrid", `buffer type overridd?en to (\w+)|tensor overrides to (CPU) are used`, readOverride),

	setupLine("n_ctx", ggmlContext+`n_ctx += (\d+)`, asKVTokens),
	setupLine("n_ctx", ggmlContext+`n_ctx_(?:per_)?seq += (\d+)`, asContextTokens),
	setupLine("n_seq_max", ggmlContext+`n_seq_max += (\d+)`, asMaxBatch),
	setupLine("n_batch", ggmlContext+`n_batch += (\d+)`, asBatchTokens),
	setupLine("n_ubatch", ggmlContext+`n_ubatch += (\d+)`, asMicroBatchTokens),
	setupLine("flash_attn", ggmlContext+`flash_attn += (\w+)`, asGGMLAttention),
	setupLine("Flash Attention", `Flash Attention was auto, set to (\w+)`, asGGMLAttention),
	newLogLine("K (", ` K \((\w+)\): .* V \((\w+)\): `, readCacheTypes),

	newLogLine("splits", `(\w+): graph splits = (\d+)(?: \(with bs=\d+\), (\d+))?`, readSplitCounts),
	newLogLine("splits", `(\w+): graph.*: nodes = .*, splits = (\d+)(?: / (\d+))?`, readSplitCounts),
	newLogLine("SPLIT", `## SPLIT #(\d+): (\w+)`, startSplit),
	newLogLine("node #", `node # *\d+ \( *([A-Z0-9_]+)\): +(\S*)`, readNode),
	markLine("pipeline", `without pipeline parallelism`, abandonPipeline),
	markLine("pipeline", `pipeline parallelism enabled`, enablePipeline),
	newLogLine("copies", `(?:sched copies = |enabled \(n_copies=)(\d+)`, readSchedulerCopies),
}), []logLine{
	ownLine("llama_model_loader:", `loaded meta data`),
	markLine("evice", `: using device \w|ggml_cuda_init: found [1-9]|ggml_vulkan: Found [1-9]`, noteGPU),
	markLine("MiB free)", ` - (?:CUDA|ROCm|Vulkan|MTL|SYCL|MUSA|CANN|RPC)\d+ *: `, noteGPU),

	slowLine("no_gpu", "failed to initialize", `ggml_cuda_init: failed to initialize (CUDA|ROCm)`,
		"$1 could not be started, so its GPUs are not used.",
		"Check the driver, and that the process or its container can see the GPUs."),
	slowLine("no_gpu", "warning: ", `warning: (?:no usable GPU found|not compiled with GPU offload support)`,
		"The launch asks to offload layers, but this build finds no GPU that it can use.",
		"Use a build for this machine's GPU."),
	slowLine("no_flash_attention", "Flash Attention", `Flash Attention was auto, set to disabled`,
		"Flash attention was turned off, since the device cannot run it for this model.",
		"Use the same type for the KV cache's keys and values, and offload every layer."),
	slowLine("no_prefix_reuse", "forcing full", `forcing full prompt re-processing`,
		"Prompts were recomputed in full, "+
			"because the model's sliding window or recurrent state no longer held their prefix.",
		"Use --swa-full for a model with a sliding window, or else raise --ctx-checkpoints."),
	slowLine("pageable_memory", "pinned memory", `failed to allocate [\d.]+ MiB of pinned memory`,
		"Host memory could not be pinned, so copies to the GPU are slower.", "Free host memory, or raise `ulimit -l`."),

	causeLine("cudaMalloc", `allocating ([\d.]+) MiB on device (\d+): cudaMalloc failed: out of memory`,
		cause{text: "out of memory on GPU $2: cudaMalloc of $1 MiB failed", lacksMemory: true}),
	causeLine("failed to allocate", `failed to allocate ([\w\[\].:]+) buffer of size (\d+)`,
		cause{text: "out of memory: $1 has no room for a buffer of $2 bytes", lacksMemory: true}),
	causeLine("GGML_ASSERT", `([\w.-]+:\d+): GGML_ASSERT\(|GGML_ASSERT: \S*?([\w.-]+:\d+)`,
		cause{text: "an assertion of ggml failed at $1$2", deadly: true}),
	causeLine("fatal error", `([\w.-]+\.(?:c|cpp|cu|cuh|m):\d+): fatal error$`,
		cause{text: "ggml aborted at $1", deadly: true}),
	causeLine("GGUF file", `failed to open GGUF file`,
		cause{text: "the model's file cannot be opened", advice: "Check its path and its permissions."}),
	causeLine("invalid magic", `gguf_init_\w+: invalid magic characters`,
		cause{text: "the model's file is not a GGUF file", advice: "Check its path, or download it again."}),
	causeLine("architecture", `unknown model architecture: '([\w.-]+)'`,
		cause{text: "this build does not know the model's architecture, $1", advice: "Update the engine."}),
	causeLine("file bounds", `data is not within the file bounds`,
		cause{text: "the model's file is damaged or incomplete", advice: "Download it again."}),
	causeLine("requires", `(?:V cache quantization|quantized V cache).* requires [Ff]lash`,
		cause{text: "a quantized V cache needs flash attention",
			advice: "Turn on flash attention, or leave the V cache in f16."}),
	newLogLine("error loading model", `error loading model: (.*)`, readStartupError),
	markLine("failed to ", `failed to create context with model|(?:common_init_\w+|load_model): failed to load model`,
		(*Log).die),
	markLine("CUDA error", `ggml-cuda\.cu:\d+: (?:CUDA|ROCm) error`, (*Log).die),
})

// llamaServerLines lists the lines that llama-server adds, and some of which are all that it writes by default.
var llamaServerLines = []logLine{
	newLogLine("kv_unified", `n_parallel is set to auto, using n_parallel = (\d+) and kv_unified = true`, readAutoSlots),
	markLine("load_model:", `load_model: loading model '`, startMainModel),
	markLine("draft", `(?:loading|creating) (?:\w+ )?draft (?:model|context)`, startDraftModel),
	setupLine("n_slots", `initializing.*\bn_slots ?= ?(\d+)`, asMaxBatch),
	newLogLine("n_ctx", `(?:new slot.*\bn_ctx(?:_slot)?|initializing.*\bn_ctx_slot) ?= ?(\d+)`, readSlotContext),
	newLogLine("slot context", `the slot context \((\d+)\) exceeds the training context`, readSlotCells),
	newLogLine("kv_unified", `initializing.*\bkv_unified = '(true|false)'`, readSharedCache),
	markLine("kv-unified", `requires --kv-unified, disabling`, divideCache),
	setupLine("speculative", `adding speculative implementation '([\w-]+)'`, asSpeculation),
	markLine("speculative", `no implementations specified for speculative decoding`, noteNoSpeculation),
	markLine("model loaded", `(?:main|llama_server)[:\]] model loaded`, finishLoading),
	markLine("slot", `all slots are idle|slot +release:|print_timing:`, (*Log).serve),
	markLine("cleaning up", `cleaning up before exit`, (*Log).stop),

	slowLine("kv_full", "KV cache", `failed to find (?:free space|a memory slot) in the KV cache`,
		"The KV cache had no room for a batch, so the engine split it into smaller batches.", "Raise -c, or lower -np."),
	causeLine("argument", `^error(?:: invalid argument: | while handling argument ")(-[\w-]+)`,
		cause{text: "the launch command has a mistake in the flag $1", advice: "See llama-server --help."}),
	causeLine("bind", `couldn't bind (?:HTTP server|to server) socket`, portInUse),
	markLine("load", `exiting due to model loading error|\] unable to load model`, (*Log).die),
}

// ggmlState is what llama.cpp's log says beyond the exported facts of a [Log].
type ggmlState struct {
	machine ggmlMachine
	// header describes the last file that was opened, and loaded the one whose tensors were loaded.
	header, loaded ggufHeader
	model          ggmlModel
	// isServer is set once a server has begun to load its model, and inDraft while the lines are a draft model's.
	isServer, inDraft bool
	// slotCells is the part of the KV cache that one slot can use, and sharesCache says whether all use the same.
	slotCells   *int64
	sharesCache *bool
}

// ggmlMachine is what stays true from one load to the next.
type ggmlMachine struct {
	hasGPU bool
	// defaults holds Ollama's settings for all its models.
	defaults traces.Setup
	// plannedOffloaded and plannedLayers are what Ollama means to do with the model that it loads next.
	plannedOffloaded, plannedLayers int
}

// ggufHeader is what a model's file says of itself.
type ggufHeader struct {
	quantization             *string
	bytes, vocabulary, width float64
}

// ggmlModel is how one model was placed.
type ggmlModel struct {
	// pipelines is set if micro-batches overlap across GPUs. The next five are reasons why they may not.
	pipelines                                                 bool
	buffersDidNotFit, oneCopy, hostKV, rowSplit, hasOverrides bool
	// overridesToCPU is set if an override puts a tensor in the host's memory.
	overridesToCPU bool
	// splitIsOnCPU describes the split that is being printed, and graphOps counts the CPU's operations in its graph.
	splitIsOnCPU bool
	graphOps     map[string]int
	// ollamaWeights holds the bytes on each device, which Ollama logs again for each placement that it tries.
	ollamaWeights map[string]float64
}

// ofMainModel returns the lines, which then do not count while they are about a draft model.
func ofMainModel(lines []logLine) []logLine {
	for i, line := range lines {
		lines[i] = line.onlyIf(func(l *Log) bool { return !l.ggml.inDraft })
	}
	return lines
}

func asMicroBatchTokens(text string) traces.Setup {
	return traces.Setup{MicroBatchTokens: positive(text)}
}
func asGGMLAttention(flash string) traces.Setup { return traces.Setup{Attention: ggmlAttention(flash)} }

func noteGPU(l *Log) { l.ggml.machine.hasGPU = true }

func noteNoSpeculation(l *Log) { l.update(asSpeculation(noSpeculation)) }

// readFileType reads a type such as "Q4_K - Medium", which files and Ollama call Q4_K_M.
func readFileType(l *Log, parts []string) {
	name := strings.Replace(parts[1], " - ", "_", 1)
	switch name {
	case "Q2_K_M":
		name = "Q2_K"
	case "IQ3_S mix":
		name = "IQ3_M"
	case "unknown":
		name = ""
	}
	l.ggml.header.quantization = term(name)
}

// byteUnits gives the units in which logs write sizes.
var byteUnits = map[string]float64{"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}

func readFileSize(l *Log, parts []string) {
	l.ggml.header.bytes = amount(parts[1]) * byteUnits[parts[2]]
}

func readEmbeddingSide(l *Log, parts []string) {
	if parts[1] == "vocab" {
		l.ggml.header.vocabulary = amount(parts[2])
	} else {
		l.ggml.header.width = amount(parts[2])
	}
}

// startModel forgets how any earlier model was placed, as well as the trial loads that fit this one to the memory.
func startModel(l *Log) {
	header := l.ggml.header
	l.begin()
	l.ggml.header = header
	l.ggml.loaded = header
	l.ggml.model = ggmlModel{}
	l.Setup.Quantization = header.quantization
	l.PrefillSplits = 0
	l.DecodeSplits = 0
	l.Offloaded = 0
	l.Layers = 0
	l.CPUOps = nil
	l.Devices = nil
	l.Weights = Weights{}
}

func startMainModel(l *Log) {
	l.begin()
	l.ggml.isServer = true
	l.ggml.inDraft = false
}

func startDraftModel(l *Log) {
	l.ggml.inDraft = true
	l.assume(asSpeculation("draft"))
}

func finishLoading(l *Log) {
	l.ggml.inDraft = false
	l.serve()
}

func readAutoSlots(l *Log, parts []string) {
	l.begin()
	l.update(asMaxBatch(parts[1]))
	l.ggml.sharesCache = new(true)
}

func readSlotContext(l *Log, parts []string) {
	l.update(asContextTokens(parts[1]))
	l.ggml.slotCells = cmp.Or(l.ggml.slotCells, positive(parts[1]))
}

func readSlotCells(l *Log, parts []string) { l.ggml.slotCells = positive(parts[1]) }

func readSharedCache(l *Log, parts []string) { l.ggml.sharesCache = boolean(parts[1]) }

func divideCache(l *Log) { l.ggml.sharesCache = new(false) }

func readCacheTypes(l *Log, parts []string) {
	l.update(traces.Setup{KVType: cacheTypes(parts[1], parts[2])})
}

// isEncoders reports whether a function of the log belongs to the encoder of images or sound, and not to the model.
func isEncoders(function string) bool {
	return function == "alloc_compute_meta" || function == "reserve_compute_meta" || strings.HasPrefix(function, "clip")
}

func readSplitCounts(l *Log, parts []string) {
	if isEncoders(parts[1]) {
		return
	}
	l.PrefillSplits = number(parts[2])
	l.DecodeSplits = number(cmp.Or(parts[3], parts[2]))
	// The graphs were reserved, so any allocation that failed before has been tried again.
	l.fate.recover()
}

func startSplit(l *Log, parts []string) {
	index, backend := parts[1], parts[2]
	l.ggml.model.splitIsOnCPU = strings.HasPrefix(backend, "CPU") || backend == "BLAS"
	if index == "0" || l.ggml.model.graphOps == nil {
		l.ggml.model.graphOps = map[string]int{}
	}
}

// readNode counts an operation of the split that is being printed, if that runs on the CPU.
func readNode(l *Log, parts []string) {
	const maxOps, maxNameBytes = 256, 20
	if l.CPUOps == nil {
		l.CPUOps = map[string]int{}
	}
	op := parts[1][:min(len(parts[1]), maxNameBytes)]
	// The log cuts names at ten letters.
	switch op {
	case "FLASH_ATTN":
		op = "FLASH_ATTN_EXT"
	case "GATED_DELT":
		op = "GATED_DELTA_NET"
	}
	looksUpTokens := op == "GET_ROWS" && len(l.ggml.model.graphOps) == 0
	if l.ggml.model.splitIsOnCPU && !looksUpTokens && len(l.CPUOps) < maxOps {
		l.ggml.model.graphOps[op]++
		l.CPUOps[op] = max(l.CPUOps[op], l.ggml.model.graphOps[op])
	}
}

// readOffloadedLayers reads the line that comes before the sizes of the weights' buffers.
func readOffloadedLayers(l *Log, parts []string) {
	l.Offloaded = number(parts[1])
	l.Layers = number(parts[2])
	l.Weights = Weights{}
}

// hostBuffer matches the kinds of buffer that are in the host's memory.
var hostBuffer = regexp.MustCompile(`^(CPU|AMX|BLAS)|_Host$`)

// gpuOf returns the device of a kind of buffer, such as MTL0 for MTL0_Mapped. It returns "" for the host's memory,
// and for a buffer that is spread over all the GPUs.
func gpuOf(buffer string) string {
	if hostBuffer.MatchString(buffer) || buffer == "CUDA_Split" || buffer == "ROCm_Split" {
		return ""
	}
	device, _, _ := strings.Cut(buffer, "_")
	return device
}

func readAssignedLayer(l *Log, parts []string) {
	gpu := gpuOf(parts[1])
	if gpu != "" {
		l.device(gpu).Layers++
	}
}

// readBuffer reads the size of a buffer. Older versions do not say "model" of one that holds weights.
func readBuffer(l *Log, parts []string) {
	function, buffer, purpose := parts[1], parts[2], parts[3]
	holdsWeights := purpose == "model" || purpose == "" && strings.HasSuffix(function, "load_tensors")
	if isEncoders(function) || purpose == "" && !holdsWeights {
		return
	}
	bytes := amount(parts[4]) * byteUnits["MiB"]
	onHost := hostBuffer.MatchString(buffer)
	model := &l.ggml.model
	model.rowSplit = model.rowSplit || strings.HasSuffix(buffer, "_Split")
	model.hostKV = model.hostKV || onHost && purpose == "KV" && bytes > 0
	switch {
	case holdsWeights && onHost:
		l.Weights.OnCPU += bytes
	case holdsWeights:
		l.Weights.OnGPU += bytes
	}
	gpu := gpuOf(buffer)
	switch {
	case gpu == "":
	case purpose == "compute":
		l.device(gpu).OtherBytes = bytes
	default:
		l.device(gpu).LayerBytes += bytes
	}
}

func readOverride(l *Log, parts []string) {
	l.ggml.model.hasOverrides = true
	if hostBuffer.MatchString(parts[1] + parts[2]) {
		l.ggml.model.overridesToCPU = true
	}
}

func abandonPipeline(l *Log) {
	l.ggml.model.buffersDidNotFit = true
	l.ggml.model.pipelines = false
	l.fate.recover()
	l.addSlowdown("no_pipelining", "The buffers for pipelining did not fit in memory, so the GPUs take turns in prefill.",
		"Lower -ub or -c to make room for the buffers.")
}

func enablePipeline(l *Log) { l.ggml.model.pipelines = true }

func readSchedulerCopies(l *Log, parts []string) {
	model := &l.ggml.model
	copies := number(parts[1])
	model.oneCopy = model.pipelines && copies <= 1
	model.pipelines = copies > 1
}

// finishGGMLLog works out the size of the KV cache from its slots, and whether weights were left on the CPU.
func finishGGMLLog(l *Log) {
	state := &l.ggml
	slots := l.Setup.MaxBatch
	switch {
	case slots != nil && *slots == 1, state.sharesCache != nil && *state.sharesCache:
		l.assume(traces.Setup{KVTokens: state.slotCells})
	case state.sharesCache != nil:
		l.assume(traces.Setup{KVTokens: product(slots, state.slotCells)})
	}

	w := &l.Weights
	hasGPU := state.machine.hasGPU || len(l.Devices) > 0 || w.OnGPU > 0
	w.Displaced = hasGPU && (l.PartlyOffloaded() || state.model.overridesToCPU || l.holdsLayersOnCPU())
	w.Advice = "Move fewer tensors to the CPU with -ot, --cpu-moe and --n-cpu-moe."
	if l.PartlyOffloaded() {
		w.Advice = fmt.Sprintf("Raise -ngl from %d to %d.", l.Offloaded, l.Layers)
	}
	w.Advice += " If the weights do not fit, make room with a lower -c or a smaller quantization."
	if w.Displaced && w.OnGPU < state.loaded.bytes {
		// A mapped buffer reaches from its first tensor to its last, and so counts the GPU's tensors between them.
		w.OnCPU = min(w.OnCPU, state.loaded.bytes-w.OnGPU+state.loaded.embeddingBytes())
	}
}

// embeddingBytes returns the size of the token embeddings in 16 bits, or 0 if it is not known.
func (h ggufHeader) embeddingBytes() float64 { return 2 * h.vocabulary * h.width }

// holdsLayersOnCPU reports whether overrides that were not logged have left weights on the CPU. The embeddings alone
// can be most of a small model, but they add no split.
func (l *Log) holdsLayersOnCPU() bool {
	w := l.Weights
	embeddings := l.ggml.loaded.embeddingBytes()
	switch {
	case l.DecodeSplits == 0:
		return w.OnCPU > 2*w.OnGPU && w.OnCPU > embeddings && l.ggml.model.ollamaWeights == nil
	case l.DecodeSplits <= len(l.Devices)+1:
		return false
	default:
		return w.OnCPU > cmp.Or(1.01*embeddings, w.OnGPU/2)
	}
}

// ShowsGraphs reports whether the log has any of ggml's lines on where a model's layers and operations run.
func (l *Log) ShowsGraphs() bool {
	return l.Layers > 0 || l.PrefillSplits > 0 || l.CPUOps != nil || len(l.Devices) > 0
}

// Pipelining reports whether llama.cpp overlaps micro-batches across GPUs, and if it does not, why.
func (l *Log) Pipelining() (on bool, whyNot string) {
	model := &l.ggml.model
	switch {
	case model.pipelines:
		return true, ""
	case model.rowSplit:
		return false, "the split mode is not layer"
	case len(l.Devices) == 0 && l.Offloaded > 0:
		return false, "the log does not say why"
	case len(l.Devices) < 2:
		return false, "the model is not on several GPUs"
	case model.buffersDidNotFit:
		return false, "the four copies of the buffers that it needs did not fit in memory"
	case model.oneCopy:
		return false, "llama.cpp was built with only one copy of the buffers (GGML_SCHED_MAX_COPIES)"
	case l.PartlyOffloaded():
		return false, "not every layer is offloaded"
	case model.hostKV:
		return false, "the KV cache is not offloaded"
	case model.hasOverrides:
		return false, "tensors are overridden by a flag such as -ot or --cpu-moe"
	default:
		return false, "the log does not say why; -ot, --cpu-moe and --n-cpu-moe turn pipelining off, " +
			"but the log shows them only with -v"
	}
}
