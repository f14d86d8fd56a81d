package engine

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/reprise/reprise/traces"
)

var _ = register(&Kind{
	Name:          "sglang",
	PrefillsAlone: true,
	order:         20,
	owner:         "sglang",
	Marker:        Fact{"/model_info", "is_generation"},
	Ready:         "/ready",
	Version:       []Fact{{"/server_info", "version"}, {"/get_server_info", "version"}},
	Context:       listedContext,
	Quantization:  []Fact{{"/server_info", "quantization"}},
	Routes: []traces.Dialect{
		responses, messages, traces.SGLangGenerate, traces.OllamaChat, traces.OllamaGenerate,
	},
	Pins:      []traces.Dialect{chat, completions, traces.SGLangGenerate},
	MinTokens: true,
	Sampling: Sampling{
		chat:                  generationConfig,
		completions:           generationConfig,
		responses:             generationConfig,
		messages:              {topKOffAtMinusOne},
		traces.SGLangGenerate: generationConfig,
	},
	FixedSampling: []traces.Dialect{messages},
	SaltField:     "cache_salt",
	Tokenizer:     Tokenizer{"/tokenize", "prompt", "count"},
	Metrics: Metrics{
		Routes:        []string{"/metrics"},
		Queued:        []string{"sglang:num_queue_reqs"},
		Running:       []string{"sglang:num_running_reqs"},
		KVUse:         []string{"sglang:token_usage"},
		PrefixHits:    []string{"sglang:cached_tokens"},
		PrefixQueries: []string{"sglang:prompt_tokens"},
		PrefixHitRate: []string{"sglang:cache_hit_rate"},
		Preemptions:   []string{"sglang:num_retracted_requests"},

		AcceptanceRate:   []string{"sglang:spec_accept_rate"},
		AcceptanceLength: []string{"sglang:spec_accept_length"},
		RankLabels:       []string{"tp_rank", "pp_rank", "moe_ep_rank", "attn_cp_rank"},
		PartLabel:        "priority",
	},
	Profiler: Profiler{
		Start:   "/start_profile",
		Body:    `{"activities":["CUDA_PROFILER"]}`,
		Stop:    "/stop_profile",
		Env:     []string{"SGLANG_ENABLE_NVTX_SCHEDULER=1", "SGLANG_ENABLE_NVTX_FORWARD=1"},
		Package: "nvtx",
		ForLabels: "install the Python package nvtx beside a current SGLang, " +
			"and start it with SGLANG_ENABLE_NVTX_FORWARD=1",
	},
	Settings: Settings{
		CachedTokens:  "--enable-cache-report",
		LongerContext: "--context-length",
		Metrics:       "--enable-metrics",
		Tools:         "--tool-call-parser",
		LayerSplit:    "SGLANG_PP_LAYER_PARTITION=",
	},
	Serving: Serving{
		Weights:      sglangSetting("model_path", "--model-path --model"),
		Revision:     sglangSetting("revision", "--revision"),
		Tensor:       sglangSetting("tp_size", "--tensor-parallel-size --tp-size --tp"),
		Pipeline:     sglangSetting("pp_size", "--pipeline-parallel-size --pp-size --pp"),
		Data:         sglangSetting("dp_size", "--data-parallel-size --dp-size --dp"),
		KVType:       sglangSetting("kv_cache_dtype", "--kv-cache-dtype"),
		Quantization: setBy("--quantization --torchao-config"),
		Speculation:  sglangSetting("speculative_algorithm", "--speculative-algorithm"),
	},
	Starts: regexp.MustCompile(`(^|/)sglang serve$|^sglang\.launch_server `),
	Signature: Signature{
		Program: "sglang",
		Sources: regexp.MustCompile(`(^|/)sglang/srt/`),
		Kernels: regexp.MustCompile(`^(sglang|sgl_kernel)::`),
		Labels: []LabelForm{
			{Name: regexp.MustCompile(`^step\[(\w+)(?: bs=(\d+))?(?: toks=(\d+))?`), Read: readSGLangLabel},
			{Name: regexp.MustCompile(`^scheduler\.run_batch$`), Read: func([]string) Label { return Label{} }},
		},
		Borrows: vllm,
	},
	setupByRoutes: askSGLang,
	setupByLaunch: readSGLangLaunch,
	lessMemory: "If the weights fit, lower --mem-fraction-static, --chunked-prefill-size or --max-running-requests. " +
		"If they do not, raise --tp-size or use a quantized checkpoint.",
	logLines:    sglangLines,
	finishLog:   finishSGLangLog,
	logSettings: regexp.MustCompile(`disable_(overlap_schedule|(\w+_)?cuda_graph)=(True|False)`),
	overlapOn:   sglangOverlapOn,
	remedies: map[FindingID]Remedy{
		"allocator_churn": expandSegments,
		"eager_launches": together(
			leaveOut("--disable-cuda-graph"), leaveOut("--disable-decode-cuda-graph"),
			leaveOut("--disable-prefill-cuda-graph"), leaveOut("--disable-piecewise-cuda-graph")),
		"fp32_products":  replace("--dtype", "float|float32", "auto"),
		"serial_steps":   leaveOut("--disable-overlap-schedule"),
		"uneven_stages":  splitLayers("SGLANG_PP_LAYER_PARTITION"),
		"weights_on_cpu": leaveOut("--cpu-offload-gb"),

		"batch_full":     resize("--max-running-requests"),
		"cache_evicted":  enlargeSGLangCache,
		"cache_off":      undo("--disable-radix-cache"),
		"kv_full":        enlargeSGLangCache,
		"prefill_stalls": chunkSGLangPrefill,
	},
	Advice: map[FindingID]Adviser{
		"allocator_churn": func(d Deployment) string {
			return sentences("Lower --mem-fraction-static a little.", expandableSegments(d))
		},
		"eager_launches": adviseSGLangOnLaunches,
		"fp32_products":  always("Start with --dtype bfloat16, or float16 on a GPU older than Ampere."),
		"slow_attention": always("Test another --attention-backend. The engine's log names the one in use."),
		"small_batch": func(d Deployment) string {
			return sentences(
				"Send each replica more concurrent requests, and raise --max-running-requests if they queue.",
				d.unless(
					`--speculative-algo`,
					"To speed up a single stream, set --speculative-algorithm, which generates several tokens per step.",
				),
			)
		},
		"graph_not_captured": func(d Deployment) string {
			return "Raise " + sglangGraphFlags(d).maxBatch + " to the largest batch size."
		},
		"host_stalls": always("Look for CPU throttling in the container, and for other busy processes on the " +
			"scheduler's cores."),
		"piecewise_gaps": always("Raise --chunked-prefill-size, so that each piece of the graph has more work, " +
			"or give the scheduler a faster CPU core."),
		"serial_steps":     adviseSGLangOnSteps,
		"slow_collectives": adviseOnCollectives("--pp-size in place of --tp-size"),
		"slow_handover": func(d Deployment) string {
			return "Check the link with NCCL_DEBUG=INFO, and compare a run with " + sglangGraphFlags(d).noDecode + "."
		},
	},
})

var (
	sglangOverlapOn = regexp.MustCompile(`: event_loop_overlap\w*$|^disable_overlap_schedule=False`)
	// SGLang also turns the overlap off by itself, for a pipeline and for some kinds of speculation.
	sglangOverlapOff     = regexp.MustCompile(`: event_loop_(normal|pp)\w*$|^disable_overlap_schedule=True`)
	sglangOverlapRefused = regexp.MustCompile(`--disable-overlap-schedule\b`)
	sglangCommand        = regexp.MustCompile(`(^|[\s/])sglang( serve |\.launch_server)`)
	// sglangHasNewFlags matches the settings that a log lists only from 0.5.14 on.
	sglangHasNewFlags = regexp.MustCompile(`^disable_decode_cuda_graph=`)
	// sglangHasOldFlags matches the setting that a log lists in every version before 0.5.23.
	sglangHasOldFlags = regexp.MustCompile(`^disable_cuda_graph=`)
)

// enlargeSGLangCache changes whichever setting decides the size of the KV cache.
var enlargeSGLangCache = firstOf(
	resizeIfSet("--max-total-tokens"),
	raiseShare("--mem-fraction-static", 0.85),
	halveKV("--kv-cache-dtype", "fp8_e4m3"),
)

// chunkSGLangPrefill also lets streams decode between the chunks, which by default run one after another.
func chunkSGLangPrefill(n Need) []Change {
	changes := resize("--chunked-prefill-size")(n)
	if !n.has("--enable-mixed-chunk") {
		changes = append(changes, n.change("--enable-mixed-chunk"))
	}
	return changes
}

// graphFlags names SGLang's flags for CUDA graphs.
type graphFlags struct{ noDecode, noPrefill, maxBatch string }

// sglangGraphFlags returns the flags of a deployment's version. They were renamed in 0.5.14.
func sglangGraphFlags(d Deployment) graphFlags {
	if d.before(0, 5, 14) || d.shows(sglangHasOldFlags) && !d.shows(sglangHasNewFlags) {
		return graphFlags{"--disable-cuda-graph", "--disable-piecewise-cuda-graph", "--cuda-graph-max-bs"}
	}
	return graphFlags{"--disable-decode-cuda-graph", "--disable-prefill-cuda-graph", "--cuda-graph-max-bs-decode"}
}

func adviseSGLangOnLaunches(d Deployment) string {
	const moreWork = "raise --chunked-prefill-size, to give each kernel more work."
	flags := sglangGraphFlags(d)
	disabled := regexp.MustCompile(`--disable-(\w+-)?cuda-graph\b|^disable_\w*cuda_graph=True`)
	settingsAreKnown := d.shows(sglangCommand) || d.shows(sglangHasOldFlags) || d.shows(sglangHasNewFlags)
	switch {
	case d.DecodeGraphs && d.before(0, 5, 10):
		return "Update to SGLang 0.5.10 or later, which has CUDA graphs for prefill by default."
	case d.DecodeGraphs && d.PrefillGraphs, settingsAreKnown && !d.shows(disabled):
		return "CUDA graphs are on, but these steps ran without them. For prefill, " + moreWork
	case d.DecodeGraphs:
		return "Leave out " + flags.noPrefill + " if it is set. Otherwise " + moreWork
	default:
		return "Leave out " + flags.noDecode + " and " + flags.noPrefill + " if they are set."
	}
}

func adviseSGLangOnSteps(d Deployment) string {
	const fasterCore = "give the scheduler a faster, dedicated CPU core."
	switch {
	case d.shows(sglangOverlapOn):
		return "Steps are overlapped already, so " + fasterCore
	case d.shows(sglangOverlapRefused):
		return "Leave out --disable-overlap-schedule."
	case d.shows(sglangOverlapOff) && d.shows(sglangCommand):
		return "SGLang turned its overlap scheduler off, as it does for pipeline parallelism and some kinds of " +
			"speculative decoding. Its log says why. If you cannot change that, " + fasterCore
	case d.shows(sglangCommand):
		return "SGLang overlaps its steps by default, so " + fasterCore
	default:
		return "Leave out --disable-overlap-schedule if it is set. Otherwise " + fasterCore
	}
}

// readSGLangLabel reads a label such as step[EXTEND bs=2 toks=900].
func readSGLangLabel(parts []string) Label {
	mode := parts[1]
	requests := count(parts[2])
	tokens := count(parts[3])
	if strings.HasPrefix(mode, "DRAFT") {
		return Label{Draft: true}
	}
	switch mode {
	case "EXTEND", "SPLIT_PREFILL", "MIXED":
		return Label{Prefills: requests, Tokens: tokens, Mixed: mode == "MIXED"}
	case "DECODE":
		return Label{Decodes: requests, Tokens: cmp.Or(tokens, requests)}
	case "IDLE":
		return Label{Idle: true}
	default:
		// The other modes verify the tokens of a draft.
		return Label{Decodes: requests, Tokens: tokens, Verifies: true}
	}
}

// sglangSetting returns a setting that has a key among the server's arguments, and some flags.
func sglangSetting(key, flags string) Setting {
	return setBy(flags).shownAt(key, "/server_info", "/get_server_info")
}

// sglangSetup reads the server's arguments, which its route, its log and its flags all call the same.
func sglangSetup(value func(key string) string) traces.Setup {
	chunk := value("chunked_prefill_size")
	setup := traces.Setup{
		KVTokens:      positive(value("max_total_num_tokens")),
		MaxBatch:      positive(value("max_running_requests")),
		BatchTokens:   positive(chunk),
		ContextTokens: positive(cmp.Or(value("context_len"), value("context_length"))),
		PrefixCaching: negated(boolean(value("disable_radix_cache"))),
		Quantization:  term(value("quantization")),
		KVType:        term(value("kv_cache_dtype")),
		Attention:     term(value("attention_backend")),
		Speculation:   speculationMethod(value("speculative_algorithm")),
	}
	switch {
	case setup.BatchTokens != nil:
		setup.ChunkedPrefill = new(true)
	case chunk == "-1":
		setup.ChunkedPrefill = new(false)
		setup.BatchTokens = positive(value("max_prefill_tokens"))
	}
	for _, key := range []string{"disable_cuda_graph", "disable_decode_cuda_graph"} {
		if setup.Graphs == nil || *setup.Graphs {
			setup.Graphs = cmp.Or(negated(boolean(value(key))), setup.Graphs)
		}
	}
	return setup
}

func askSGLang(ask func(Setting) string) traces.Setup {
	value := func(key string) string { return ask(sglangSetting(key, "")) }
	// The argument is shared among the replicas, and lowered to what the memory allows.
	return asMaxBatch(value("internal_states.0.effective_max_running_requests_per_dp")).Or(sglangSetup(value))
}

func readSGLangLaunch(w Words) traces.Setup {
	return sglangSetup(func(key string) string { return w.value("--" + strings.ReplaceAll(key, "_", "-")) })
}

var sglangLines = []logLine{
	ownLine("sglang", `/sglang/(?:srt/|launch_server)`),
	newLogLine("server_args=", `server_args=(?:ServerArgs\(|\{)(.*)`, readSGLangArguments),
	newLogLine("Load weight end", `Load weight end\.(.*)`, readSGLangWeights),
	setupLine("memory pool", `sliding window memory pool\. full_layer_tokens=(\d+)`, asKVTokens),
	newLogLine("KV Cache is allocated", `KV Cache is allocated\..*#tokens: (\d+)`, readSGLangPool),
	newLogLine("max_total_num_tokens=", `(max_total_num_tokens=\d+, chunked_prefill_size=.*)`, readSGLangLimits),
	markLine("fired up", `The server is fired up and ready to roll`, (*Log).serve),
	markLine(" batch", `(?:Prefill|Decode) batch\b.* #(?:new-seq|running-req): `, (*Log).serve),
	markLine("SIGTERM", `SIGTERM received`, (*Log).stop),

	slowLine(
		"untuned_kernels",
		"Using default ",
		`Using default ([\w ]{1,30}) config\. Performance might be sub-optimal`,
		"The $1 has no tuned configuration for this GPU and shape, and runs with the default one.",
		"Tune a configuration with the scripts in SGLang's benchmark/kernels.",
	),
	slowLine("kv_full", "Retract", `KV cache pool is full\. Retract requests|Decode out of memory happened`,
		"Requests were preempted because the KV cache was full.",
		"Raise --mem-fraction-static or --schedule-conservativeness."),
	slowLine("jit_compile", "DeepGEMM", `Entering DeepGEMM JIT Pre-Compile session`,
		"DeepGEMM's kernels are compiled as they are needed, which takes minutes.",
		"Run `python3 -m sglang.compile_deep_gemm` once with the same arguments."),
	slowLine("no_custom_all_reduce", "Custom allreduce", `Custom allreduce is disabled because`,
		"SGLang's custom all-reduce is off, because the GPUs lack peer-to-peer links.",
		"Check `nvidia-smi topo -m`, and compare a run with --pp-size."),
	slowLine("unoptimized_quantization", "not fully optimized", `(\w+) quantization is not fully optimized yet`,
		"SGLang warns that its kernels for $1 can be slower than no quantization.", "Try another quantization format."),

	causeLine("Not enough memory", `Not enough memory\. Please try to increase --mem-fraction-static`,
		cause{text: "no memory is left for the KV cache", advice: "Raise --mem-fraction-static, or use more GPUs."}),
	causeLine("out of memory", `(Prefill|Decode) out of memory\. Try to lower your batch size`,
		cause{text: "the KV cache ran out of memory", advice: "Lower --max-running-requests.", deadly: true}),
	causeLine("unbalanced", `The memory capacity is unbalanced`,
		cause{text: "the GPUs have unequal free memory", advice: "Stop the other processes that use the GPUs."}),
	causeLine("atchdog timeout", `(?i)watchdog timeout \(self\.watchdog_timeout=(\d+)[\d.]*(?:\)|, self\.soft=False)`,
		cause{text: "a step hung for $1 s, and the watchdog stopped the engine", deadly: true}),
	newLogLine("xit code", `(?:crashed with exit code|scheduler died .*exit code:|Exit code:) (-?\d+)`, readSGLangExit),
	markLine("hit an exception", `(?:Scheduler|TpModelWorkerClient|Manager|Controller) hit an exception`, (*Log).die),
	markLine("child process", `Received sigquit from a child process`, (*Log).die),
}

func readSGLangArguments(l *Log, parts []string) {
	value := func(key string) string { return argument(parts[1], key) }
	l.restart()
	l.update(sglangSetup(value))
	l.Weights.OnCPU = amount(value("cpu_offload_gb")) * byteUnits["GiB"]
	l.Weights.Displaced = l.Weights.OnCPU > 0 || positive(value("offload_group_size")) != nil
	l.Weights.Advice = adviseOnOffloading(l.Weights.OnCPU == 0, "--tp-size")
	if value("device") == "cpu" {
		l.Weights = Weights{}
		l.Setup.CPUWeightShare = new(1.0)
		return
	}
	if value("cpu_offload_gb") == "0" && !l.Weights.Displaced && cmp.Or(value("kt_weight_path"), "None") == "None" {
		l.Setup.CPUWeightShare = new(0.0)
	}
	if l.Setup.Graphs != nil && !*l.Setup.Graphs {
		l.addSlowdown("eager_mode", "Decode runs in eager mode, without CUDA graphs.",
			"Leave out the flag that disables CUDA graphs.")
	}
	if value("disable_overlap_schedule") == "True" {
		l.addSlowdown("serial_steps", "Each step is prepared only after the previous step has ended.",
			"Leave out --disable-overlap-schedule. "+
				"Pipeline parallelism and some kinds of speculative decoding also turn the overlap off.")
	}
}

// readSGLangWeights keeps the first model, since a draft model follows it.
func readSGLangWeights(l *Log, parts []string) {
	l.assume(asQuantization(argument(parts[1], "quant")))
	if l.Weights.OnCPU > 0 && l.Weights.OnGPU == 0 {
		l.Weights.OnGPU = amount(argument(parts[1], "mem usage")) * byteUnits["GiB"]
	}
	l.fate.recover()
}

// readSGLangPool keeps the first pool until the limits come. A model with a sliding window has said by then which
// of its pools counts, and the pool of a draft model follows.
func readSGLangPool(l *Log, parts []string) { l.assume(asKVTokens(parts[1])) }

func readSGLangLimits(l *Log, parts []string) {
	l.update(sglangSetup(func(key string) string { return argument(parts[1], key) }))
	l.fate.recover()
}

func readSGLangExit(l *Log, parts []string) {
	switch parts[1] {
	case "0", "-2", "-15":
		l.stop()
		return
	case "-9":
		l.fate.suspect(killed)
	}
	l.die()
}

func finishSGLangLog(l *Log) {
	if l.Weights.OnGPU == 0 {
		l.Weights.OnCPU = 0 // One side is not known, so neither is the share.
	}
}
