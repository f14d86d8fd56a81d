package engine

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/reprise/reprise/traces"
)

// LlamaCpp is llama.cpp's server.
var LlamaCpp = register(&Kind{
	Name:    "llama.cpp",
	order:   60,
	server:  "llama.cpp",
	owner:   "llamacpp",
	marks:   hasLlamaCppTimings,
	Ready:   "/health",
	Version: []Fact{{"/props", "build_info"}},
	Context: []Fact{{"/props", "default_generation_settings.n_ctx"}, {"/v1/models", "data.0.meta.n_ctx"}},
	Routes:  []traces.Dialect{responses, messages, traces.LlamaCppCompletion},
	// Its /v1/messages takes ignore_eos, and stops at the end of the reply all the same.
	Pins: []traces.Dialect{chat, completions, responses, traces.LlamaCppCompletion},
	Sampling: Sampling{
		chat:                      ggmlSamplers,
		completions:               ggmlSamplers,
		responses:                 ggmlSamplers,
		messages:                  {topKOffAtZero},
		traces.LlamaCppCompletion: ggmlSamplers,
	},
	FixedSampling:     []traces.Dialect{messages},
	ClosesAfterStream: true,
	MatchesAnyPrefix:  true,
	HasSlots:          true,
	FailsWhenKVIsFull: true,
	CacheSwitch:       "cache_prompt",
	Tokenizer:         Tokenizer{"/tokenize", "content", "tokens.#"},
	Metrics: Metrics{
		Routes:  []string{"/metrics"},
		Queued:  []string{"llamacpp:requests_deferred"},
		Running: []string{"llamacpp:requests_processing"},

		Drafts:         []string{"llamacpp:spec_decode_num_drafts"},
		DraftTokens:    []string{"llamacpp:spec_decode_num_draft_tokens"},
		AcceptedTokens: []string{"llamacpp:spec_decode_num_accepted_tokens"},
	},
	Settings: Settings{LongerContext: "-c", Metrics: "--metrics", Tools: "--jinja", LayerSplit: "--tensor-split "},
	Serving: Serving{
		Weights:     setBy("-m --model LLAMA_ARG_MODEL").shownAt("model_path", "/props"),
		KVType:      setBy("-ctk --cache-type-k LLAMA_ARG_CACHE_TYPE_K"),
		ValueType:   setBy("-ctv --cache-type-v LLAMA_ARG_CACHE_TYPE_V"),
		SplitMode:   setBy("-sm --split-mode LLAMA_ARG_SPLIT_MODE"),
		Speculation: setBy("-md --model-draft --spec-draft-model -hfd --spec-draft-hf --spec-type --spec-default"),
	},
	Starts: regexp.MustCompile(`(^|/)llama-server |/llama\.cpp:server`),
	Signature: Signature{
		Program: "llama-",
		Kernels: regexp.MustCompile(
			`^(mul_mat_|k_bin_bcast|rms_norm_f32|quantize_(mmq_)?q8_1|flash_attn_ext_|k_get_rows)`),
	},
	GGML:          true,
	setupByRoutes: askLlamaCpp,
	setupByLaunch: readLlamaCppLaunch,
	lessMemory: "Lower -c or -ub, quantize the KV cache with -ctk and -ctv, " +
		"or keep experts on the CPU with --n-cpu-moe.",
	logLines:   slices.Concat(ggmlLines, llamaServerLines),
	finishLog:  finishGGMLLog,
	logVersion: regexp.MustCompile(`\bbuild(?:_info)?: b?(\d+)`),
	remedies: map[FindingID]Remedy{
		"batch_full":     addLlamaCppSlots,
		"cache_evicted":  enlargeLlamaCppPromptCache,
		"cache_off":      undo("--no-cache-prompt LLAMA_ARG_CACHE_PROMPT"),
		"kv_full":        resize(llamaCppContext),
		"prefill_stalls": resize("-b --batch-size LLAMA_ARG_BATCH"),

		"cpu_split":        together(offloadEveryLayer, keepKVOnGPU),
		"eager_launches":   leaveOut("GGML_CUDA_DISABLE_GRAPHS"),
		"pipeline_drained": together(offloadEveryLayer, keepKVOnGPU),
		"slow_attention":   replace("-fa --flash-attn LLAMA_ARG_FLASH_ATTN", "off|0|false|disabled", "on"),
		"slow_collectives": replace("-sm --split-mode LLAMA_ARG_SPLIT_MODE", "row|tensor", "layer"),
		"uneven_stages":    splitLayers("--tensor-split -ts LLAMA_ARG_TENSOR_SPLIT"),
		"weight_streaming": offloadEveryLayer,
		"weights_on_cpu":   moveWeightsToGPU,
	},
	onlySlots: llamaCppCacheRAM,
	Advice: map[FindingID]Adviser{
		"cache_evicted": always("Raise --cache-ram, the size of the prompt cache in host memory, " +
			"or raise -np so that each conversation has its own slot."),
		"allocator_churn": always(
			"Warm up with the largest batch, so that the memory pool reaches its full size before traffic arrives."),
		"cpu_split":      adviseLlamaCppOnCPUWork,
		"eager_launches": adviseLlamaCppOnLaunches,
		"fp32_products":  always("Use a GGUF file of type F16, BF16 or Q8_0."),
		"heavy_head":     always("Quantize the output head too, with llama-quantize --output-tensor-type q6_k."),
		"slow_attention": func(d Deployment) string {
			return sentences(
				d.unless(`(-fa|--flash-attn)[ =](on|1)`, "Turn on flash attention with -fa on."),
				"Set -ctk and -ctv to the same type.",
			)
		},
		"small_batch": func(d Deployment) string {
			return sentences(
				"Send the engine more concurrent requests, and raise -np if they queue.",
				d.unless(
					`-md\b|--model-draft|--spec-`,
					"To speed up a single stream, add a draft model (-md), which generates several tokens per step.",
				),
			)
		},
		"graphs_lost": func(d Deployment) string {
			return sentences(
				"Update llama.cpp: older builds disable CUDA graphs permanently after four graph updates in a row.",
				d.unless(`(-np|--parallel)[ =]1\b`, "A constant batch size (-np 1) also keeps the graphs on."))
		},
		"host_stalls": func(d Deployment) string {
			return sentences("Look for CPU throttling in the container.",
				d.unless(`mlock`, "Keep the model from being paged out with "+loadMode(d, "mlock", "--mlock")+"."),
				d.unless(`(-cram|--cache-ram)[ =]0\b`,
					"Set --cache-ram 0 so that the engine does not pause to save the prompt cache."))
		},
		"input_ladder": func(d Deployment) string {
			return sentences(
				"First check with --log that every layer is offloaded, because layers on the CPU look the same in a profile.",
				"Then try fewer samplers, and a newer build.",
				d.unless(`--backend-sampling| -bs\b`, "To sample on the GPU, add --backend-sampling."))
		},
		"pipeline_drained": always("Keep every tensor except the token embeddings on a GPU: " +
			"use -ngl 999 and --split-mode layer, and leave out -ot, --cpu-moe and --no-kv-offload. " +
			"Make -b several times as large as -ub."),
		"slow_collectives": adviseOnCollectives("--split-mode layer"),
		"weight_streaming": func(d Deployment) string {
			return sentences(
				"Keep more weights on the GPU, with a higher -ngl or a lower --n-cpu-moe. "+
					"Raise -ub so that each upload serves more tokens.",
				d.unless(`--no-mmap|--load-mode[ =]none`,
					"Put the other weights in pinned memory with "+loadMode(d, "none", "--no-mmap")+"."),
			)
		},
	},
})

var (
	// offloadEveryLayer takes 99 and more to mean all layers already, as they do for nearly every model.
	offloadEveryLayer = replace("-ngl --n-gpu-layers --gpu-layers LLAMA_ARG_N_GPU_LAYERS", `[0-8]?\d|9[0-8]`, "999")
	keepKVOnGPU       = leaveOut("--no-kv-offload -nkvo")
)

// askLlamaCpp reads /props, which gives the context of a slot, but not whether the slots share it.
func askLlamaCpp(ask func(Setting) string) traces.Setup {
	setup := asMaxBatch(ask(servedAt("total_slots", "/props")))
	if setup.MaxBatch != nil && *setup.MaxBatch == 1 {
		setup.KVTokens = positive(ask(servedAt("default_generation_settings.n_ctx", "/props")))
	}
	return setup
}

func readLlamaCppLaunch(w Words) traces.Setup {
	return traces.Setup{
		KVTokens:         positive(w.value(llamaCppContext)),
		MaxBatch:         positive(w.value(llamaCppSlots)),
		BatchTokens:      positive(w.value("-b --batch-size LLAMA_ARG_BATCH")),
		MicroBatchTokens: positive(w.value("-ub --ubatch-size LLAMA_ARG_UBATCH")),
		PrefixCaching: cmp.Or(
			w.toggle("--cache-prompt", "--no-cache-prompt"), boolean(w.value("LLAMA_ARG_CACHE_PROMPT"))),
		KVType: cacheTypes(
			w.value(
				"-ctk --cache-type-k LLAMA_ARG_CACHE_TYPE_K",
			),
			w.value("-ctv --cache-type-v LLAMA_ARG_CACHE_TYPE_V"),
		),
		Attention:   ggmlAttention(w.value("-fa --flash-attn LLAMA_ARG_FLASH_ATTN")),
		Speculation: speculationMethod(w.value("--spec-type")),
	}
}

// moveWeightsToGPU offloads every layer, and drops the flags that keep tensors on the CPU. The need is in layers.
func moveWeightsToGPU(n Need) []Change {
	var changes []Change
	if n.Current < n.Wanted {
		layers := n.set("-ngl --gpu-layers --n-gpu-layers LLAMA_ARG_N_GPU_LAYERS", decimal(n.Wanted))
		layers.Current = decimal(n.Current)
		changes = append(changes, layers)
	}
	for _, names := range []string{"--cpu-moe -cmoe", "--n-cpu-moe -ncmoe", "-ot --override-tensor"} {
		changes = append(changes, leaveOut(names)(n)...)
	}
	return changes
}

// These list the names of settings.
const (
	llamaCppSlots    = "-np --parallel LLAMA_ARG_N_PARALLEL"
	llamaCppContext  = "-c --ctx-size LLAMA_ARG_CTX_SIZE"
	llamaCppCacheRAM = "-cram --cache-ram LLAMA_ARG_CACHE_RAM"
	llamaCppUnified  = "-kvu --kv-unified LLAMA_ARG_KV_UNIFIED"
)

// hasLlamaCppTimings reports whether a reply had the object "timings".
func hasLlamaCppTimings(row *traces.Row) bool {
	timings := &row.Reply.Engine
	return timings.Prefill.Valid && timings.Decode.Valid && !timings.Total.Valid && !timings.Queue.Valid
}

// addLlamaCppSlots raises the context with the slots, since they divide it or share it.
func addLlamaCppSlots(n Need) []Change {
	changes := resize(llamaCppSlots)(n)
	context := n.change(llamaCppContext)
	total, _ := strconv.ParseInt(context.Current, 10, 64) // It is 0 if the launch does not give it.
	// Slots share their context unless their number is given.
	isShared := n.has(llamaCppUnified) || !n.has(llamaCppSlots) && (len(n.Launch) > 0 || n.Current == 4)
	if total == 0 && n.Setup.ContextTokens != nil {
		total = *n.Setup.ContextTokens
		if !isShared {
			total *= n.Current
		}
	}
	if total == 0 {
		return append(changes, n.change(llamaCppUnified))
	}
	context.Current = decimal(total)
	context.Value = decimal(total / n.Current * n.Wanted)
	changes = append(changes, context)
	if isShared && !n.has(llamaCppUnified) {
		changes = append(changes, n.change(llamaCppUnified))
	}
	return changes
}

// cacheTypes names the types of the keys and the values, of which one that is not given is f16.
func cacheTypes(keys, values string) *string {
	if keys == values {
		return term(keys)
	}
	keys = cmp.Or(keys, "f16")
	values = cmp.Or(values, "f16")
	if keys == values {
		return term(keys)
	}
	return term(keys + "/" + values)
}

// ggmlAttention names the attention by whether flash attention is on. It returns nil if that is left to the engine.
func ggmlAttention(flash string) *string {
	on := boolean(flash)
	switch {
	case on == nil:
		return nil
	case *on:
		return new("flash attention")
	default:
		return new("no flash attention")
	}
}

// enlargeLlamaCppPromptCache goes back to the default of 8 GiB, if the launch has less.
func enlargeLlamaCppPromptCache(n Need) []Change {
	const defaultMebibytes = 8192
	mebibytes, err := strconv.Atoi(n.change(llamaCppCacheRAM).Current)
	if err != nil || mebibytes < 0 || mebibytes >= defaultMebibytes {
		return nil
	}
	return leaveOut(llamaCppCacheRAM)(n)
}

// loadModeBuild is the earliest build that is known to have --load-mode.
const loadModeBuild = 10114

// loadMode returns the flag that chooses a way to load the model, or the flag that older builds have for it.
func loadMode(d Deployment, mode, olderFlag string) string {
	if d.before(loadModeBuild) {
		return olderFlag
	}
	return "--load-mode " + mode
}

func adviseLlamaCppOnCPUWork(d Deployment) string {
	allQuants := "GGML_CUDA_FA_QUANTS=all"
	if d.before(loadModeBuild) {
		allQuants = "GGML_CUDA_FA_ALL_QUANTS=ON"
	}
	return sentences(
		d.unless(`(-ngl|--(n-)?gpu-layers)[ =](all|\d{3,}|99)\b`, "Offload every layer (-ngl 999)."),
		"If attention is on the CPU, set -ctk and -ctv to the same type, or build with "+allQuants+".")
}

func adviseLlamaCppOnLaunches(d Deployment) string {
	if d.DecodeGraphs {
		return "CUDA graphs are on, but a batch whose shape changes runs without them. Raise -ub for prefill."
	}
	return "Unset GGML_CUDA_DISABLE_GRAPHS, and use a build with CUDA graphs."
}
