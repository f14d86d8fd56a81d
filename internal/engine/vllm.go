package engine

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/reprise/reprise/traces"
)

// vllmSamplers turns off all that vLLM reads from a model's generation_config.json.
var vllmSamplers = slices.Concat(generationConfig, []Neutral{noPresencePenalty, noFrequencyPenalty})

var vllmSampling = Sampling{
	chat:        vllmSamplers,
	completions: vllmSamplers,
	responses:   vllmSamplers,
	messages:    {topKOffAtMinusOne},
}

var vllm = register(&Kind{
	Name:               "vllm",
	order:              10,
	owner:              "vllm",
	Ready:              "/health",
	Version:            []Fact{{"/version", "version"}},
	Context:            listedContext,
	Routes:             []traces.Dialect{responses, messages},
	Pins:               []traces.Dialect{chat, completions, responses},
	PlainResponsesOnly: true,
	MinTokens:          true,
	Sampling:           vllmSampling,
	FixedSampling:      []traces.Dialect{messages},
	SaltField:          "cache_salt",
	Tokenizer:          Tokenizer{"/tokenize", "prompt", "count"},
	Metrics:            vllmMetrics([]string{"/metrics"}, "vllm:"),
	Profiler: Profiler{
		Start: "/start_profile",
		Stop:  "/stop_profile",
		// A worker that was forked and not spawned can deadlock under nsys.
		Env:      []string{"VLLM_WORKER_MULTIPROC_METHOD=spawn"},
		Flags:    []string{"--profiler-config.profiler", "cuda"},
		Command:  regexp.MustCompile(`\bvllm( serve |\.entrypoints\.)`),
		Versions: regexp.MustCompile(`^(0\.(1[3-9]|[2-9]\d|\d{3})|[1-9])`),
		OwnFlag:  "profiler-config",
		ForLabels: "start vLLM 0.13 or later with --profiler-config.profiler cuda, " +
			"and record between calls to its /start_profile and /stop_profile",
	},
	Settings: Settings{
		CachedTokens:  "--enable-prompt-tokens-details",
		LongerContext: "--max-model-len",
		Tools:         "--enable-auto-tool-choice and --tool-call-parser",
		LayerSplit:    "VLLM_PP_LAYER_PARTITION=",
	},
	Serving: Serving{
		Weights:      setBy("serve --model").shownAt("data.#(id==MODEL).root", "/v1/models"),
		Revision:     setBy("--revision"),
		Tensor:       setBy("--tensor-parallel-size -tp"),
		Pipeline:     setBy("--pipeline-parallel-size -pp"),
		Data:         setBy("--data-parallel-size -dp"),
		KVType:       setBy("--kv-cache-dtype").inMetrics(`(?m)^vllm:cache_config_info.*[{,]cache_dtype="(\w+)"`),
		Quantization: setBy("--quantization -q"),
		Speculation: setBy("--speculative-config -sc --speculative-model --spec-method --spec-model").
			inMetrics(`(?m)^vllm:(spec_decode)_`),
	},
	Starts: regexp.MustCompile(`(^|/)vllm serve$|^vllm\.entrypoints\.|(^|/)vllm-openai[\w-]*[:@ ]`),
	Signature: Signature{
		Program: "vllm",
		Sources: regexp.MustCompile(`(^|/)vllm/(v1|worker|engine|model_executor)/`),
		Kernels: regexp.MustCompile(`^vllm::`),
		Labels: []LabelForm{
			{
				Name: regexp.MustCompile(
					`^execute_(?:\d+_)?context_` + vllmPhaseCounts + `_generation_` + vllmPhaseCounts,
				),
				Read: readVLLMLabel,
			},
			{Name: regexp.MustCompile(`^execute_new_(\d+)_cached_(\d+)`), Read: readOlderVLLMLabel, Version: "0.12"},
		},
		UnlabelledDummies: true,
	},
	setupByRoutes: askVLLM,
	setupByLaunch: readVLLMLaunch,
	lessMemory: "If the weights fit, lower --gpu-memory-utilization, --max-num-seqs or --max-num-batched-tokens. " +
		"If they do not, raise --tensor-parallel-size or use a quantized checkpoint.",
	logLines:    vllmLines,
	finishLog:   finishVLLMLog,
	logVersion:  regexp.MustCompile(`LLM engine \(v([^)]+)\)`),
	logSettings: regexp.MustCompile(`enforce_eager=(True|False)|Asynchronous scheduling is (en|dis)abled`),
	overlapOn:   vllmOverlapOn,
	remedies: map[FindingID]Remedy{
		"weights_on_cpu": leaveOut("--cpu-offload-gb"),
		"batch_full":     resize("--max-num-seqs"),
		"cache_evicted":  enlargeVLLMCache,
		"cache_off":      undo("--no-enable-prefix-caching"),
		"eager_launches": leaveOut("--enforce-eager"),
		"serial_steps":   overlapVLLMSteps,
		"kv_full":        enlargeVLLMCache,
		"prefill_stalls": firstOf(leaveOut("--no-enable-chunked-prefill"), chunkVLLMPrefill),
		"tiny_kernels":   leaveOut("--enforce-eager"),

		"allocator_churn": expandSegments,
		"fp32_products":   replace("--dtype", "float|float32", "auto"),
		"uneven_stages":   splitLayers("VLLM_PP_LAYER_PARTITION"),
	},
	Advice: map[FindingID]Adviser{
		"allocator_churn": func(d Deployment) string {
			return sentences("Lower --gpu-memory-utilization a little.", expandableSegments(d))
		},
		"eager_launches": adviseVLLMOnLaunches,
		"fp32_products":  always("Start with --dtype bfloat16, or float16 on a GPU older than Ampere."),
		"graph_padding": func(d Deployment) string {
			if d.before(0, 11, 1) {
				return "Add the usual token counts of these steps to --cuda-graph-sizes."
			}
			return "Add the usual token counts of these steps to --cudagraph-capture-sizes."
		},
		"heavy_sampler": func(d Deployment) string {
			return sentences(
				d.unless(`VLLM_USE_FLASHINFER_SAMPLER=1|forward_cuda$`,
					"FlashInfer samples without sorting the vocabulary. Install it, and set VLLM_USE_FLASHINFER_SAMPLER=1."),
				"Requests without top_p, top_k, a seed or penalties are cheaper. "+
					d.unless(
						`--generation.config[ =]vllm`,
						"Set --generation-config vllm so that the model's own sampling defaults do not apply.",
					))
		},
		"slow_attention": func(d Deployment) string {
			if d.before(0, 13) {
				return "Test another attention backend, with VLLM_ATTENTION_BACKEND."
			}
			return "Test another --attention-backend. The engine's log names the one in use."
		},
		"slow_products": func(d Deployment) string {
			// This is the earliest version that is known to have both flags.
			if d.before(0, 32) {
				return ""
			}
			return "Test other GEMM kernels. In vLLM 0.32, choose them with --linear-backend, " +
				"or with --moe-backend for experts."
		},
		"small_batch": func(d Deployment) string {
			return sentences(
				"Send each replica more concurrent requests, and raise --max-num-seqs if they queue.",
				d.unless(
					`--speculative.config`,
					"To speed up a single stream, set --speculative-config, which generates several tokens per step.",
				),
			)
		},
		"tiny_kernels": func(d Deployment) string {
			if d.shows(vllmEager) {
				return "Leave out --enforce-eager. That flag also turns off the compiler, which fuses small kernels."
			}
			return ""
		},
		"graph_not_captured": func(d Deployment) string {
			return "Raise " + vllmCaptureSize(d) + " to the largest batch size. With speculative decoding, " +
				"multiply that size by (1 + the number of speculative tokens)."
		},
		"host_stalls": always("Look for CPU throttling in the container, and for other busy processes on the " +
			"engine's cores. VLLM_GC_DEBUG=1 logs the pauses of Python's garbage collector."),
		"piecewise_gaps":   adviseVLLMOnPieces,
		"serial_steps":     adviseVLLMOnSteps,
		"slow_collectives": adviseOnCollectives("--pipeline-parallel-size in place of --tensor-parallel-size"),
		"slow_handover":    always("Check the link with NCCL_DEBUG=INFO, and compare a run with --enforce-eager."),
	},
})

var (
	// The engine core runs step_with_batch_queue in place of step when it overlaps.
	vllmOverlapOn = regexp.MustCompile(
		`^async_scheduler\.py\(|: step_with_batch_queue$| --async.scheduling\b|^Asynchronous scheduling is enabled`)
	vllmOverlapOff     = regexp.MustCompile(`^core\.py\(\d+\): step$|^Asynchronous scheduling is disabled`)
	vllmOverlapRefused = regexp.MustCompile(`--no-async.scheduling\b`)
	vllmEager          = regexp.MustCompile(` --enforce.eager\b|^enforce_eager=True`)
	vllmNotEager       = regexp.MustCompile(`^enforce_eager=False|^cuda_graph\.py\(`)
	vllmCommand        = regexp.MustCompile(`(^|[\s/])vllm( serve |\.entrypoints\.)`)
	vllmGraphModeSet   = regexp.MustCompile(`cudagraph_mode\W+(?i:piecewise)`)
)

// enlargeVLLMCache changes whichever setting decides the size of the KV cache.
var enlargeVLLMCache = firstOf(
	grow("--num-gpu-blocks-override"),
	grow("--kv-cache-memory-bytes --kv-cache-memory"),
	grow("VLLM_CPU_KVCACHE_SPACE"),
	raiseShare("--gpu-memory-utilization", 0.92),
	halveKV("--kv-cache-dtype", "fp8"),
)

// chunkVLLMPrefill lowers the token budget. vLLM refuses one that is below its cap on requests, which can be 1,024.
func chunkVLLMPrefill(n Need) []Change {
	if n.Setup.MaxBatch == nil || *n.Setup.MaxBatch > n.Wanted {
		return []Change{n.set("--long-prefill-token-threshold", decimal(n.Wanted))}
	}
	return resize("--max-num-batched-tokens")(n)
}

// vllmCaptureSize returns the flag that sets the largest step that has a CUDA graph.
func vllmCaptureSize(d Deployment) string {
	if d.before(0, 11, 1) {
		return "--cuda-graph-sizes"
	}
	return "--max-cudagraph-capture-size"
}

func adviseVLLMOnLaunches(d Deployment) string {
	larger := "raise " + vllmCaptureSize(d) + " to the token count of these steps, " +
		"or give each kernel more work with a higher --max-num-batched-tokens."
	switch {
	case d.shows(vllmEager):
		return "Leave out --enforce-eager."
	case d.DecodeGraphs || d.PrefillGraphs || d.shows(vllmNotEager) || d.shows(vllmCommand):
		return "These steps are too large for a CUDA graph, or ran without one. To fix that, " + larger
	default:
		return "Leave out --enforce-eager if it is set. Otherwise " + larger
	}
}

func adviseVLLMOnPieces(d Deployment) string {
	switch {
	case d.FullGraphs:
		return "Decode runs in full graphs already, but steps with prefill can only run in pieces. " +
			"Give each piece more work with a higher --max-num-batched-tokens, or give the worker a faster CPU core."
	case d.before(0, 11):
		return "Update to vLLM 0.11 or later, which captures whole decode steps by default."
	case d.shows(vllmGraphModeSet):
		return "Leave cudagraph_mode at its default, which captures whole decode steps."
	default:
		return "vLLM captures whole decode steps by default, unless the attention backend or speculative decoding " +
			"prevents it. The start-up log names the cause. Choose a backend that supports full graphs."
	}
}

func adviseVLLMOnSteps(d Deployment) string {
	const fasterCore = "give the engine core and each worker a faster, dedicated CPU core."
	switch {
	case d.shows(vllmOverlapOn):
		return "Steps are overlapped already, so " + fasterCore
	case d.shows(vllmOverlapRefused):
		return "Leave out --no-async-scheduling."
	case d.before(0, 10):
		return "Update to vLLM 0.14 or later, which overlaps steps by default."
	case d.before(0, 14), d.Version == "" && d.shows(vllmOverlapOff):
		return "Turn on --async-scheduling, which is the default only from vLLM 0.14."
	default:
		return "vLLM overlaps its steps by default, but some options turn that off, " +
			"such as some kinds of speculative decoding. Check the start-up log. " +
			"If the steps are already overlapped, " + fasterCore
	}
}

// overlapVLLMSteps turns the overlap on in the versions that have it, but not by default.
func overlapVLLMSteps(n Need) []Change {
	if n.before(0, 14) && !n.before(0, 10) && !n.shows(vllmOverlapOn) && !n.shows(vllmOverlapRefused) {
		return []Change{n.set("--async-scheduling", "")}
	}
	return leaveOut("--no-async-scheduling")(n)
}

// readOlderVLLMLabel reads a label such as execute_new_3_cached_1, which counts the requests that are in their
// first step, and the others.
func readOlderVLLMLabel(parts []string) Label {
	label := Label{Prefills: count(parts[1]), Decodes: count(parts[2]), MayContinue: true}
	label.Idle = label.Prefills+label.Decodes == 0
	return label
}

// vllmPhaseCounts matches what a label says of one phase: its requests and, in brackets, their tokens. The detailed
// form, such as 1(sq256sk20736sqsq65536sqsk5308416), adds their context and the sums of two products.
const vllmPhaseCounts = `(\d+)\((?:sq)?(\d+)(?:sk(\d+)(?:sqsq(\d+)sqsk(\d+))?)?[^)]*\)`

// readVLLMLabel reads a label such as execute_context_2(700)_generation_3(3).
func readVLLMLabel(parts []string) Label {
	prefills := readVLLMPhase(parts[1:6])
	decodes := readVLLMPhase(parts[6:11])
	return Label{
		Prefills:      prefills.requests,
		Decodes:       decodes.requests,
		Tokens:        prefills.tokens + decodes.tokens,
		Context:       prefills.context + decodes.context,
		DecodeContext: decodes.context,
		Pairs:         prefills.pairs + decodes.pairs,
		Idle:          prefills.requests+decodes.requests == 0,
	}
}

// vllmPhase holds the counts of one phase of a label.
type vllmPhase struct{ requests, tokens, context, pairs int64 }

func readVLLMPhase(parts []string) vllmPhase {
	phase := vllmPhase{requests: count(parts[0]), tokens: count(parts[1]), context: count(parts[2])}
	if parts[4] != "" {
		// A token does not attend to those after it.
		phase.pairs = max(0, count(parts[4])-(count(parts[3])-phase.tokens)/2)
	}
	return phase
}

// vllmMetrics returns vLLM's metric names with each of the prefixes, since other engines copy them.
func vllmMetrics(routes []string, prefixes ...string) Metrics {
	prefixed := func(names ...string) []string {
		var all []string
		for _, prefix := range prefixes {
			for _, name := range names {
				all = append(all, prefix+name)
			}
		}
		return all
	}
	return Metrics{
		Routes:        routes,
		Queued:        prefixed("num_requests_waiting"),
		Running:       prefixed("num_requests_running"),
		InFlight:      prefixed("num_requests_in_flight"),
		KVUse:         prefixed("kv_cache_usage_perc", "gpu_cache_usage_perc"),
		PrefixHits:    prefixed("prefix_cache_hits", "gpu_prefix_cache_hits"),
		PrefixQueries: prefixed("prefix_cache_queries", "gpu_prefix_cache_queries"),
		Preemptions:   prefixed("num_preemptions"),

		Drafts:         prefixed("spec_decode_num_drafts"),
		DraftTokens:    prefixed("spec_decode_num_draft_tokens"),
		AcceptedTokens: prefixed("spec_decode_num_accepted_tokens"),
		// The production-stack router calls itself vLLM, and sleeps for 100 ms on each read to measure its CPU.
		RouterMarks: []string{"router_cpu_usage_percent", "vllm:current_qps", "vllm:healthy_pods_total"},
	}
}

// askVLLM reads the labels of cache_config_info.
func askVLLM(ask func(Setting) string) traces.Setup {
	const series = `(?m)^(?:vllm:)?cache_config_info`
	labels := ask(Setting{}.inMetrics(series + `\{(.*)\}`))
	setup := traces.Setup{
		KVTokens:      positive(argument(labels, "kv_cache_size_tokens")),
		PrefixCaching: boolean(argument(labels, "enable_prefix_caching")),
		KVType:        term(argument(labels, "cache_dtype")),
	}
	// Older versions give only blocks. Those of several replicas are added up, and those of a hybrid model are
	// shared among its kinds of layer, so neither tells the tokens.
	isHybrid := cmp.Or(positive(argument(labels, "sliding_window")),
		positive(argument(labels, "mamba_block_size")), positive(argument(labels, "mamba_page_size_padded"))) != nil
	hasReplicas := ask(Setting{}.inMetrics(series+`.*[{,]engine="([1-9])`)) != ""
	if setup.KVTokens == nil && !isHybrid && !hasReplicas {
		setup.KVTokens = product(positive(argument(labels, "num_gpu_blocks")), positive(argument(labels, "block_size")))
	}
	return setup
}

func readVLLMLaunch(w Words) traces.Setup {
	speculation := w.value("--speculative-config -sc")
	return traces.Setup{
		MaxBatch:       positive(w.value("--max-num-seqs")),
		BatchTokens:    positive(w.value("--max-num-batched-tokens")),
		ContextTokens:  positive(w.value("--max-model-len")),
		PrefixCaching:  w.toggle("--enable-prefix-caching", "--no-enable-prefix-caching"),
		ChunkedPrefill: w.toggle("--enable-chunked-prefill", "--no-enable-chunked-prefill"),
		Graphs:         w.toggle("", "--enforce-eager"),
		Quantization:   term(w.value("--quantization -q")),
		KVType:         term(w.value("--kv-cache-dtype")),
		Attention:      term(w.value("--attention-backend VLLM_ATTENTION_BACKEND")),
		Speculation:    speculationMethod(cmp.Or(w.value("--spec-method"), argument(speculation, "method"))),
	}
}
