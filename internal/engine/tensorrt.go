package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

var _ = register(&Kind{
	Name:      "tensorrt-llm",
	order:     40,
	owner:     "tensorrt_llm",
	Ready:     "/health",
	Version:   []Fact{{"/version", "version"}},
	Context:   listedContext,
	Routes:    []traces.Dialect{responses},
	Pins:      []traces.Dialect{chat, completions},
	MinTokens: true,
	Accepts: slices.Concat(commonFields, strings.Fields(`
		min_tokens cache_salt best_of repetition_penalty length_penalty stop_token_ids echo
		add_generation_prompt add_special_tokens documents chat_template truncate_prompt_tokens`)),
	StreamOptions: `{"include_usage":true,"continuous_usage_stats":false}`,
	SaltField:     "cache_salt",
	Metrics: Metrics{
		Routes:        []string{"/prometheus/metrics"},
		Queued:        []string{"trtllm_num_requests_waiting"},
		Running:       []string{"trtllm_num_requests_running"},
		KVUse:         []string{"trtllm_kv_cache_utilization"},
		PrefixHitRate: []string{"trtllm_kv_cache_hit_rate"},

		DraftTokens:      []string{"trtllm_spec_decode_num_draft_tokens", "trtllm_spec_decode_drafted_tokens"},
		AcceptedTokens:   []string{"trtllm_spec_decode_num_accepted_tokens", "trtllm_spec_decode_accepted_tokens"},
		AcceptanceLength: []string{"trtllm_spec_decode_acceptance_length"},
	},
	Profiler: Profiler{
		Start:     "/start_profile",
		Body:      `{"activities":["CUDA_PROFILER"]}`,
		Stop:      "/stop_profile",
		ForLabels: "use TensorRT-LLM's PyTorch backend, and include nvtx in nsys's --trace",
	},
	Settings: Settings{
		CachedTokens:  "kv_cache_config.enable_block_reuse: true",
		LongerContext: "--max_seq_len",
		Metrics:       "return_perf_metrics: true and enable_iter_perf_stats: true",
	},
	Serving: Serving{
		Weights:  setBy("trtllm-serve serve").shownAt("data.0.id", "/v1/models"),
		Tensor:   setBy("--tp-size"),
		Pipeline: setBy("--pp-size"),
	},
	Starts: regexp.MustCompile(`(^|/)trtllm-serve `),
	Signature: Signature{
		Program: "trtllm",
		Sources: regexp.MustCompile(`tensorrt_llm/(_torch|executor|runtime)/`),
		Labels: []LabelForm{{
			Name: regexp.MustCompile(
				`^\[Executor\] _forward_step ?\d*: (\d+) ctx reqs, (?:(\d+) ctx tokens, )?(\d+) gen reqs`),
			Read: readTensorRTLabel,
		}},
	},
	setupByLaunch: readTensorRTLaunch,
	lessMemory: "If the weights fit, lower kv_cache_config.free_gpu_memory_fraction, --max_num_tokens or " +
		"--max_batch_size. If they do not, raise --tp_size or use a quantized checkpoint.",
	logLines:    tensorRTLines,
	finishLog:   finishTensorRTLog,
	logVersion:  regexp.MustCompile(`TensorRT.LLM version: (\S+)`),
	logSettings: regexp.MustCompile(`disable_overlap_scheduler=(True|False)`),
	overlapOn:   tensorRTOverlapOn,
	remedies: map[FindingID]Remedy{
		"batch_full":    resize("--max_batch_size"),
		"cache_evicted": enlargeTensorRTCache,
		"cache_off": func(Need) []Change {
			return []Change{{Name: "kv_cache_config.enable_block_reuse", InFile: true, Value: "true"}}
		},
		"kv_full":        enlargeTensorRTCache,
		"prefill_stalls": chunkTensorRTPrefill,
	},
	Advice: map[FindingID]Adviser{
		"eager_launches":     adviseTensorRTOnLaunches,
		"graph_not_captured": always("Raise cuda_graph_config.max_batch_size, with enable_padding: true."),
		"piecewise_gaps":     always("Raise max_num_tokens, so that each piece of the graph has more work."),
		"serial_steps": func(d Deployment) string {
			const offload = "Set num_postprocess_workers above 0, and give the executor a faster, dedicated CPU core."
			if d.shows(tensorRTOverlapOff) {
				return "Set disable_overlap_scheduler: false. " + offload
			}
			return offload
		},
	},
})

var (
	tensorRTOverlapOn  = regexp.MustCompile(`: _executor_loop_overlap$|^disable_overlap_scheduler=False`)
	tensorRTOverlapOff = regexp.MustCompile(`: _executor_loop$|^disable_overlap_scheduler=True`)
)

var enlargeTensorRTCache = raiseShare("--kv_cache_free_gpu_memory_fraction --free_gpu_memory_fraction", 0.9)

// chunkTensorRTPrefill turns chunks on too, since without them a longer prompt than the budget is refused.
func chunkTensorRTPrefill(n Need) []Change {
	changes := resize("--max_num_tokens")(n)
	if isOn := n.Setup.ChunkedPrefill; (isOn == nil || !*isOn) && !n.has("--enable_chunked_prefill") {
		changes = append(changes, n.change("--enable_chunked_prefill"))
	}
	return changes
}

func adviseTensorRTOnLaunches(d Deployment) string {
	prefillGraphs := "prefill_cuda_graph_backend: piecewise"
	if d.before(1, 4) {
		prefillGraphs = "torch_compile_config.enable_piecewise_cuda_graph: true"
	}
	switch {
	case d.PrefillGraphs:
		return "CUDA graphs are on. Capture larger prefill steps too, or raise max_num_tokens."
	case d.DecodeGraphs:
		return "Set " + prefillGraphs + ", so that prefill has CUDA graphs too."
	default:
		return "Set cuda_graph_config for decode, and " + prefillGraphs + " for prefill."
	}
}

// readTensorRTLabel reads a label such as "[Executor] _forward_step 12: 2 ctx reqs, 64 ctx tokens, 0 gen reqs".
// Some versions leave out the tokens.
func readTensorRTLabel(parts []string) Label {
	label := Label{Prefills: count(parts[1]), Decodes: count(parts[3])}
	if label.Prefills == 0 || parts[2] != "" {
		label.Tokens = count(parts[2]) + label.Decodes
	}
	return label
}

func readTensorRTLaunch(w Words) traces.Setup {
	return traces.Setup{
		MaxBatch:       positive(w.value("--max-batch-size")),
		BatchTokens:    positive(w.value("--max-num-tokens")),
		ContextTokens:  positive(w.value("--max-seq-len")),
		ChunkedPrefill: w.toggle("--enable-chunked-prefill", ""),
	}
}

var tensorRTLines = []logLine{
	ownLine("T-LLM]", `\[(?:TRT|TensorRT)-LLM\]`),
	ownLine("tensorrt_llm/", `/tensorrt_llm/(?:_torch|executor|llmapi|commands)/`),
	markLine("LLM version", `TensorRT.LLM version: `, (*Log).begin),
	newLogLine("max_batch_size=", `\[TRT-LLM\].*settings: (max_batch_size=.*)`, readTensorRTArguments),
	newLogLine("attn_backend=", `(.*attn_backend=.*)`, readTensorRTArguments),
	newLogLine("max_num_requests=", `\[TRT-LLM\].* (max_seq_len=\d+, max_num_requests=.*)`, readTensorRTLimits),
	setupLine("TRTGptModel", `TRTGptModel maxBatchSize: (\d+)`, asMaxBatch),
	setupLine("TRTGptModel", `TRTGptModel maxNumTokens: (\d+)`, asBatchTokens),
	setupLine("TRTGptModel", `TRTGptModel maxSequenceLen: (\d+)`, asContextTokens),
	setupLine("quant_algo=", `Setting quant_algo=(\w+)`, asQuantization),
	setupLine("quant_algo=", `Setting kv_cache_quant_algo=(\w+)`, asKVType),
	setupLine("block reuse", `KV cache block reuse is (disabled)`, asPrefixCaching),
	markLine("CUDA graph", `Creating CUDA graph instances for [1-9]`, noteGraphs),
	markLine("are set", `Both free_gpu_memory_fraction and max_tokens are set`, expectTrialPool),
	newLogLine("paged KV cache", `for max tokens in paged KV cache \((\d+)\)`, readTensorRTPool),
	markLine("Estimated max", `Estimated max (?:tokens|memory) in KV cache ?:`, dropTrialPool),
	markLine("startup complete", `Application startup complete`, (*Log).serve).onlyIf(isRecognised),
	markLine("Processed requests", `Processed requests: 100%`, (*Log).serve).onlyIf(isRecognised),
	markLine("enchmark", `\[TRT-LLM\].* Starting benchmark`, (*Log).serve),
	markLine("Shutting down", `INFO: +Shutting down`, (*Log).stop).onlyIf(isRecognised),

	slowLine("slow_attention", "unfused MHA", `Fall back to unfused MHA`,
		"Prefill has no fused attention kernel for this model and GPU.", "Update TensorRT-LLM, or use 16-bit activations."),

	causeLine("CUDA runtime error", `CUDA runtime error in (?:::)?(\w+)\(.*: an illegal memory access`,
		cause{text: "illegal memory access on a GPU, in $1", deadly: true}),
	markLine("xecutor", `Failed to initialize executor|Executor worker (?:died|returned error)`, (*Log).die),
	markLine("event loop", `\[TRT-LLM\].* Error in event loop`, (*Log).die),
	markLine("MPI_ABORT", `MPI_ABORT was invoked`, (*Log).die).onlyIf(isRecognised),
}

// tensorRTState is what TensorRT-LLM's log says beyond the exported facts of a [Log]. Its PyTorch backend first
// makes a small pool for the KV cache, measures the memory with it, and then makes the real one.
type tensorRTState struct {
	// mayBeTrial is set if the next pool or the last could be the trial, and measured once the trial is over.
	mayBeTrial, measured bool
}

// isRecognised reports whether an earlier line was the engine's, for a line that other programs write too.
func isRecognised(l *Log) bool { return l.understood > 0 }

func readTensorRTArguments(l *Log, parts []string) {
	value := func(key string) string { return argument(parts[1], key) }
	l.update(traces.Setup{
		MaxBatch:       positive(value("max_batch_size")),
		BatchTokens:    positive(value("max_num_tokens")),
		ContextTokens:  positive(value("max_seq_len")),
		PrefixCaching:  boolean(value("enable_block_reuse")),
		ChunkedPrefill: boolean(value("enable_chunked_prefill")),
		Graphs:         boolean(value("use_cuda_graph")),
		Attention:      term(value("attn_backend")),
		Speculation:    speculationMethod(strings.TrimSuffix(value("speculative_config"), "DecodingConfig")),
	}.Or(tensorRTGraphs(value("cuda_graph_config"))))
	if value("cuda_graph_config") == "CudaGraphConfig" {
		// The first max_batch_size may be that of the graphs. The executor logs its own later.
		l.Setup.MaxBatch = nil
	}
	if l.Setup.Graphs != nil && !*l.Setup.Graphs {
		l.addSlowdown("eager_mode", "The engine runs in eager mode, without CUDA graphs.", "Set cuda_graph_config.")
	}
	if value("disable_overlap_scheduler") == "True" {
		l.addSlowdown("serial_steps", "Each step is prepared only after the previous step has ended.",
			"Set disable_overlap_scheduler: false.")
	}
}

func tensorRTGraphs(config string) traces.Setup {
	if config == "" {
		return traces.Setup{}
	}
	return traces.Setup{Graphs: new(config != "None")}
}

// readTensorRTLimits reads the executor's limits. Older versions call its batch size only max_num_requests.
func readTensorRTLimits(l *Log, parts []string) {
	value := func(key string) string { return argument(parts[1], key) }
	l.update(traces.Setup{
		MaxBatch:      positive(value("max_batch_size")),
		BatchTokens:   positive(value("max_num_tokens")),
		ContextTokens: positive(value("max_seq_len")),
	})
	l.assume(asMaxBatch(value("max_num_requests")))
}

// readTensorRTPool reads the size of a pool. Each rank logs the same size, so a larger one comes after the trial.
func readTensorRTPool(l *Log, parts []string) {
	before := l.Setup.KVTokens
	l.update(asKVTokens(parts[1]))
	if before != nil && *l.Setup.KVTokens > *before {
		l.tensorRT = tensorRTState{measured: true}
	}
}

func expectTrialPool(l *Log) { l.tensorRT.mayBeTrial = !l.tensorRT.measured }

func dropTrialPool(l *Log) {
	// Each rank logs its estimate, and one may do so after another has made its real pool.
	if !l.tensorRT.measured {
		l.Setup.KVTokens = nil
	}
	l.tensorRT = tensorRTState{measured: true}
}

func finishTensorRTLog(l *Log) {
	if l.tensorRT.mayBeTrial && !l.fate.ready {
		l.Setup.KVTokens = nil
	}
}
