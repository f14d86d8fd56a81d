package engine

import (
	"cmp"
	"math"
	"strings"

	"github.com/reprise/reprise/traces"
)

// vllmMoreRoom is the advice for a KV cache that cannot hold one request.
const vllmMoreRoom = "Lower --max-model-len, raise --gpu-memory-utilization, or set --kv-cache-dtype fp8."

var vllmLines = []logLine{
	ownLine("vllm", `/vllm/(?:v1|worker|engine|entrypoints|model_executor)/`),
	ownLine("pid=", `\((?:APIServer|EngineCore)\w* pid=\d+\)`),
	markLine("vLLM API server", `vLLM API server version`, (*Log).restart),
	newLogLine("args: ", `(?:non-default args: \{|\] args: Namespace\()(.*)`, readVLLMArguments),
	newLogLine("LLM engine", `Initializing an? (?:V\d )?LLM engine .*?with config: (.*)`, readVLLMConfig),
	newLogLine("Chunked prefill", `Chunked prefill is enabled with max_num_batched_tokens=(\d+)`, readVLLMBudget),
	newLogLine("max model len", `Using max model len (\d+)`, readVLLMModelLength),
	setupLine(" backend", `(?:^|[\]:] )Using (?:AttentionBackendEnum\.|_Backend\.)?([A-Z][A-Z0-9_]+) `+
		`(?:attention backend|backend\.$|backend \(selected via)`, asAttention),
	setupLine(" backend", `(?:^|[\]:] )Using ((?i:Flash ?Attention|Flash ?Infer|FlashMLA|XFormers|Triton|Cutlass|`+
		`Flex ?Attention|ROCm\w*|Aiter|Torch SDPA)(?:-2| Flash)?(?: Attention| MLA)?) backend`+
		`(?: on V1 engine\b.*|\.)$`, asAttention),
	newLogLine(" took ", `(?:Model loading|Loading model weights) took ([\d.]+) ?Gi?B`, readVLLMWeights),
	newLogLine("offloaded", `Total CPU offloaded parameters: ([\d.]+)`, readVLLMOffloaded),
	setupLine("KV cache size", `\w KV cache size: ([\d,]+) tokens`, asKVTokens),
	newLogLine(" blocks: ", `# (?:GPU|cuda|rocm) blocks: (\d+), # CPU blocks`, readVLLMBlocks),
	newLogLine("concurrency", `Maximum concurrency for ([\d,]+) tokens per request: ([\d.]+)x`, readVLLMConcurrency),
	markLine("Graph capturing", `Graph capturing finished`, noteGraphs),
	markLine("init engine", `init engine \(profile`, (*Log).serve),
	markLine("Avg prompt", `Avg prompt throughput: `, (*Log).serve),
	markLine("Starting vLLM", `Starting vLLM (?:API )?server`, (*Log).serve),
	markLine("hutdown", `\[shutdown\] (?:API server: shutdown triggered|EngineCore: trigger received)|Shutdown initiated`,
		(*Log).stop),
	markLine("Shutting down", `Shutting down FastAPI HTTP server`, (*Log).stop),

	slowLine("untuned_kernels", "Using default ", `Using default ([\w ]{1,30}) config\. Performance might be sub-optimal`,
		"The $1 has no tuned configuration for this GPU and shape, and runs with the default one.",
		"Tune a configuration with the scripts in vLLM's benchmarks/kernels."),
	slowLine("slow_sampler", "FlashInfer is not", `FlashInfer is not available\. Falling back to the PyTorch-native`,
		"FlashInfer is missing, so top-p and top-k sampling run in plain PyTorch.", "Install flashinfer-python."),
	slowLine("no_deepgemm", "Failed to import", `Failed to import DeepG(?:emm|EMM)`,
		"DeepGEMM is missing, so FP8 experts run on other kernels.", "Install DeepGEMM, if it supports this GPU."),
	slowLine("jit_compile", "during inference", `JIT compilation during inference: (\w+)`,
		"Kernels such as $1 were compiled (JIT) during inference, which stalls every request.",
		"Warm the engine up with requests of each shape, and keep Triton's cache between starts."),
	slowLine("speculation_budget", "max_num_scheduled_tokens",
		`max_num_scheduled_tokens is set to (\d+) based on the spec`,
		"Speculation caps a step at $1 scheduled tokens.",
		"Raise --max-num-batched-tokens, or lower --max-num-seqs or num_speculative_tokens."),
	slowLine("weight_only", "native support for FP", `does not have native support for (FP[48]) computation`,
		"$1 weights run on Marlin, which computes in 16 bits. vLLM says that the GPU lacks $1 support, "+
			"but it also logs this on GPUs that have it.",
		"If the GPU supports the format, choose a checkpoint with quantized activations, or another backend."),
	slowLine("emulated_kernels", "mulation", `slow and unoptimized emulation backend|Using \w+Emulation\w+ M[oO]E backend`,
		"The quantization format is emulated, so the weights are converted in every step.",
		"Use a format that this GPU supports natively."),
	slowLine("unoptimized_quantization", "not fully optimized", `(\w+) quantization is not fully optimized yet`,
		"The kernels for $1 can be slower than no quantization.", "Leave out --quantization, so that vLLM chooses Marlin."),
	slowLine("no_flash_attention", "Cannot use Flash", `Cannot use FlashAttention(?:-2)? backend`,
		"FlashAttention cannot be used, so vLLM uses a slower backend.", "That line of the log gives the reason."),
	slowLine("attention_ruled_out", "precluded", `--block-size (\d+) precluded higher-priority backend`,
		"--block-size $1 rules out a faster attention backend.", "Leave out --block-size."),
	slowLine("piecewise_graphs", "is not supported with",
		`CUDAGraphMode\.\w+ is not supported with.*cudagraph_mode=PIECEWISE`,
		"Decode cannot run as one CUDA graph with this attention backend, and runs in pieces.",
		"Choose an --attention-backend that supports full graphs."),
	slowLine("no_custom_all_reduce", "Custom allreduce", `Custom allreduce is disabled because`,
		"vLLM's custom all-reduce is off, because the GPUs lack peer-to-peer links.",
		"Check `nvidia-smi topo -m`, and compare a run with --pipeline-parallel-size."),
	slowLine("generic_model", "no vLLM implementation", `has no vLLM implementation, falling back to Transformers`,
		"vLLM has no implementation of this model, so it falls back to Transformers.", "Update vLLM."),
	slowLine("old_engine", "Falling back to V0", `Falling back to V0`,
		"vLLM fell back to its V0 engine.", "That line of the log names the option that V1 lacks."),
	slowLine("slow_tokenizer", "slow tokenizer", `Using a slow tokenizer`,
		"vLLM uses the slow Python tokenizer.", "Use a checkpoint that has tokenizer.json."),
	slowLine("pageable_memory", "pin_memory=False", `Using 'pin_memory=False' as WSL is detected`,
		"Host memory is not pinned under WSL, so copies to the GPU are slower.",
		"Run `wsl --update`, or use native Linux."),
	slowLine("kv_full", "is preempted", `is preempted by PreemptionMode`,
		"Requests were preempted because the KV cache was full.",
		"Raise --gpu-memory-utilization, or lower --max-num-seqs."),
	slowLine("cpu_libraries", "LD_PRELOAD", `(lib\w+) is not found in LD_PRELOAD`,
		"$1 is not preloaded. On a CPU, vLLM needs this library to reach full speed.",
		"Put tcmalloc and libiomp5 in LD_PRELOAD."),

	causeLine("KV cache is needed", `max seq len \((\d+)\), \(?([\d.]+) GiB KV cache is needed.*? memory \(([\d.]+) GiB`,
		cause{text: "KV cache too small: $1 tokens need $2 GiB of memory, and $3 GiB is available", advice: vllmMoreRoom}),
	causeLine("stored in KV cache", `max seq len \((\d+)\) is larger than .* stored in KV cache \((\d+)\)`,
		cause{text: "KV cache too small: its memory holds $2 tokens, but the context length is $1", advice: vllmMoreRoom}),
	causeLine("No available memory", `No available memory for the cache blocks`,
		cause{text: "no memory is left for the KV cache", advice: "Raise --gpu-memory-utilization, or use more GPUs."}),
	causeLine("on startup", `Free memory on device.*? \(([\d.]+)/([\d.]+) GiB\) on startup is less than desired`,
		cause{
			text:   "too little free GPU memory at the start: $1 of $2 GiB",
			advice: "Stop the other processes that use the GPU, or lower --gpu-memory-utilization.",
		}),
	causeLine("derived max_model_len", `max_model_len \((\d+)\) is greater than the derived max_model_len \(\w+=(\d+)`,
		cause{text: "--max-model-len $1 is more than the model's limit of $2", advice: "Lower --max-model-len."}),
	causeLine("timed out", `RPC call to (\w+) timed out`, cause{text: "a worker hung in $1", deadly: true}),
	markLine("Engine", `EngineCore (?:failed to start|encountered a fatal error)|Engine core initialization failed|`+
		`EngineDeadError|Engine (?:core proc \w+ died|process failed to start|background task failed)`, (*Log).die),
	markLine("EngineCore", `EngineCore hit an exception`, (*Log).die),
	markLine("Worker", `WorkerProc (?:failed to start|initialization failed)`, (*Log).die),
	newLogLine("unexpectedly", `(?:Worker ?[Pp]roc \S+ died|engine core exited) unexpectedly(?: \(exit code: (-?\d+))?`,
		readVLLMExit),
}

// vllmState is what vLLM's log says beyond the exported facts of a [Log].
type vllmState struct {
	// hasArguments is set if the log has the arguments, and so would show any offloading. hasGroups is set if they
	// offload whole groups of layers, of a size that they do not give.
	hasArguments, hasGroups bool
	onCPU                   bool
	// blocks and blockTokens are the size of the V0 engine's KV cache, and of one of its blocks.
	blocks, blockTokens *int64
}

func noteGraphs(l *Log) { l.assume(traces.Setup{Graphs: new(true)}) }

func readVLLMArguments(l *Log, parts []string) {
	arguments := parts[1]
	l.restart()
	l.update(traces.Setup{
		MaxBatch:      positive(argument(arguments, "max_num_seqs")),
		BatchTokens:   positive(argument(arguments, "max_num_batched_tokens")),
		ContextTokens: positive(argument(arguments, "max_model_len")),
		PrefixCaching: boolean(argument(arguments, "enable_prefix_caching")),
	})
	l.Weights.OnCPU = amount(argument(arguments, "cpu_offload_gb")) * byteUnits["GiB"]
	l.vllm = vllmState{
		hasArguments: true,
		hasGroups:    positive(argument(arguments, "offload_group_size")) != nil,
		blockTokens:  positive(argument(arguments, "block_size")),
	}
}

func readVLLMConfig(l *Log, parts []string) {
	config := parts[1]
	l.fate.started = true
	speculation := argument(config, "speculative_config")
	if speculation == "SpeculativeConfig" {
		speculation = cmp.Or(argument(config, "method"), "draft")
	}
	chunks := cmp.Or(argument(config, "enable_chunked_prefill"), argument(config, "chunked_prefill_enabled"))
	l.update(traces.Setup{
		ContextTokens:  positive(argument(config, "max_seq_len")),
		PrefixCaching:  boolean(argument(config, "enable_prefix_caching")),
		ChunkedPrefill: boolean(chunks),
		Quantization:   term(argument(config, "quantization")),
		KVType:         term(argument(config, "kv_cache_dtype")),
		Speculation:    speculationMethod(speculation),
	})
	l.vllm.onCPU = argument(config, "device_config") == "cpu"
	isEager := argument(config, "enforce_eager") == "True"
	if isEager || strings.Contains(config, "'cudagraph_mode': <CUDAGraphMode.NONE") {
		l.update(traces.Setup{Graphs: new(false)})
	}
	if isEager && !l.vllm.onCPU {
		l.addSlowdown("eager_mode", "The engine runs in eager mode, without CUDA graphs.", "Leave out --enforce-eager.")
	}
}

// readVLLMBudget keeps the first budget, since the configuration of a draft model logs its own later.
func readVLLMBudget(l *Log, parts []string) { l.assume(asBatchTokens(parts[1])) }

// readVLLMModelLength keeps the first length, for the same reason.
func readVLLMModelLength(l *Log, parts []string) { l.assume(asContextTokens(parts[1])) }

func readVLLMWeights(l *Log, parts []string) {
	l.Weights.OnGPU = amount(parts[1]) * byteUnits["GiB"]
	l.fate.recover()
}

func readVLLMOffloaded(l *Log, parts []string) {
	l.Weights.OnCPU = amount(parts[1]) * byteUnits["GiB"]
}

func readVLLMBlocks(l *Log, parts []string) { l.vllm.blocks = positive(parts[1]) }

// readVLLMConcurrency reads the final context. Its rounded ratio also tells which power of two a block holds.
func readVLLMConcurrency(l *Log, parts []string) {
	l.update(asContextTokens(parts[1]))
	if l.vllm.blocks == nil || l.vllm.blockTokens != nil || l.Setup.ContextTokens == nil {
		return
	}
	tokens := float64(*l.Setup.ContextTokens) * amount(parts[2])
	exponent := math.Round(math.Log2(tokens / float64(*l.vllm.blocks)))
	if exponent >= 0 && exponent <= 10 {
		l.vllm.blockTokens = new(int64(1) << int(exponent))
	}
}

func readVLLMExit(l *Log, parts []string) {
	if parts[1] == "-9" {
		l.fate.suspect(killed)
	}
	l.die()
}

func finishVLLMLog(l *Log) {
	l.assume(traces.Setup{KVTokens: product(l.vllm.blocks, l.vllm.blockTokens)})
	w := &l.Weights
	w.Displaced = (w.OnCPU > 0 || l.vllm.hasGroups) && !l.vllm.onCPU
	switch {
	case l.vllm.onCPU:
		*w = Weights{}
		l.Setup.CPUWeightShare = new(1.0)
	case w.OnGPU == 0, l.vllm.hasGroups, w.OnCPU == 0 && !l.vllm.hasArguments:
		// One side is not known, so neither is the share.
		*w = Weights{Displaced: w.Displaced}
	}
	w.Advice = adviseOnOffloading(l.vllm.hasGroups, "--tensor-parallel-size")
}
