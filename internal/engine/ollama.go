package engine

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/traces"
)

// Ollama runs llama.cpp inside, and so writes its log lines and takes its advice.
var Ollama = register(&Kind{
	Name:         "ollama",
	order:        70,
	Marker:       Fact{"/api/version", "version"},
	marks:        hasOllamaMarks,
	Ready:        "/",
	Version:      []Fact{{"/api/version", "version"}},
	Context:      []Fact{{"/api/ps", "models.#(name==MODEL).context_length"}},
	Quantization: []Fact{{"/api/ps", "models.#(name==MODEL).details.quantization_level"}},
	Routes: []traces.Dialect{
		responses, messages, traces.OllamaChat, traces.OllamaGenerate, traces.OllamaEmbed,
	},
	Sampling: Sampling{
		chat:                  {noPresencePenalty, noFrequencyPenalty},
		messages:              {topKOffAtZero},
		traces.OllamaChat:     ggmlSamplers,
		traces.OllamaGenerate: ggmlSamplers,
	},
	FixedSampling:     []traces.Dialect{chat, completions, responses, messages},
	Truncates:         true,
	ReportsZeroCached: true,
	HasSlots:          true,
	Settings:          Settings{LongerContext: "OLLAMA_CONTEXT_LENGTH", LayerSplit: LlamaCpp.Settings.LayerSplit},
	Serving: Serving{
		Listing: "/api/show",
		KVType:  setBy("OLLAMA_KV_CACHE_TYPE"),
	},
	Starts:        regexp.MustCompile(`(^|/)ollama serve$|(^|/)ollama/ollama[:@ ]`),
	Signature:     Signature{Program: "ollama"},
	GGML:          true,
	setupByRoutes: askOllama,
	setupByLaunch: readOllamaLaunch,
	lessMemory:    "Lower OLLAMA_CONTEXT_LENGTH or OLLAMA_NUM_PARALLEL, or choose a smaller quantization.",
	logLines:      slices.Concat(LlamaCpp.logLines, ollamaLines),
	finishLog:     finishOllamaLog,
	Advice:        ollamaAdvice(),
	remedies: map[FindingID]Remedy{
		"batch_full":       resize("OLLAMA_NUM_PARALLEL"),
		"prompt_truncated": resize("OLLAMA_CONTEXT_LENGTH"),
	},
})

// ollamaReplyID matches the ids of Ollama's replies on OpenAI's routes, which it draws from 999 values.
var ollamaReplyID = regexp.MustCompile(`^(chat)?cmpl-\d{1,3}$`)

func hasOllamaMarks(row *traces.Row) bool {
	return row.Reply.Engine.Load.Valid || ollamaReplyID.MatchString(row.Order.ResponseID)
}

// DefaultTag is what Ollama, and a gateway in front of it, adds to the name of a model in its list.
// A request may leave it out.
const DefaultTag = ":latest"

// ollamaAdvice is llama.cpp's, with a note on the settings that Ollama has in their place.
func ollamaAdvice() map[FindingID]Adviser {
	const note = " Those are llama.cpp's settings. Ollama has num_gpu, num_batch, " +
		"OLLAMA_KV_CACHE_TYPE and OLLAMA_FLASH_ATTENTION instead."
	advice := map[FindingID]Adviser{}
	for id, advise := range LlamaCpp.Advice {
		advice[id] = func(d Deployment) string {
			// Ollama's own version says nothing of the llama.cpp inside it.
			d.Version = ""
			return advise(d) + note
		}
	}
	advice["cache_evicted"] = always("Raise OLLAMA_NUM_PARALLEL, since each slot keeps one prompt.")
	advice["prefill_stalls"] = always("Lower num_batch in the Modelfile or in each request's options.")
	advice["prompt_truncated"] = always(
		"If the Modelfile or a request sets num_ctx, that value overrides the server's context length.")
	return advice
}

// askOllama reads the share that `ollama ps` shows, which counts the KV cache and the graph with the weights. A model
// whose layers are all on GPUs gives none, since Ollama then counts what stays on the CPU as theirs.
func askOllama(ask func(Setting) string) traces.Setup {
	size := amount(ask(servedAt("models.#(name==MODEL).size", "/api/ps")))
	onGPUs := ask(servedAt("models.#(name==MODEL).size_vram", "/api/ps"))
	if onGPUs == "" || amount(onGPUs) >= size {
		return traces.Setup{}
	}
	return traces.Setup{CPUWeightShare: new(1 - amount(onGPUs)/size)}
}

// OllamaOffloadAdvice says how to make Ollama put more of a model on the GPUs.
const OllamaOffloadAdvice = "Ollama puts on the GPU only the weights that fit beside the KV cache. To make room, " +
	"lower OLLAMA_CONTEXT_LENGTH or OLLAMA_NUM_PARALLEL, set OLLAMA_KV_CACHE_TYPE=q8_0, or use a smaller quantization. " +
	"Leave num_gpu unset."

func readOllamaLaunch(w Words) traces.Setup {
	return traces.Setup{
		MaxBatch: positive(w.value("OLLAMA_NUM_PARALLEL")),
		KVType:   term(w.value("OLLAMA_KV_CACHE_TYPE")),
	}
}

// ollamaLines lists the lines of Ollama's server and of its own engine.
var ollamaLines = []logLine{
	ownLine(" source=", `\blevel=[A-Z]+ source=\w+\.go:\d+ msg=`),
	ownLine("[GIN] ", `\[GIN\] .* "/api/`),
	newLogLine("server config", `server config"? env="map\[(.*)`, readOllamaConfig),
	newLogLine("inference compute", `msg="inference compute".* library=(\w+)`, readOllamaDevice),
	newLogLine("layers.offload", `layers\.model=(\d+) layers\.offload=(\d+)`, readOllamaPlan),
	newLogLine(`msg="starting `, `msg="starting (?:runner|llama.server)" cmd=(.* (?:--model|-m) .*)`, readOllamaRunner),
	newLogLine("msg=load request", `msg=load request="\{Operation:(?:fit|alloc|commit) (.*)`, readOllamaLoad),
	newLogLine("file_type=", `msg="" architecture=\S+ file_type=(\w+)`, readOllamaFileType),
	newLogLine("model weights", `msg="model weights" (?:device|buffer)=(\S+) size="([\d.]+) (\w+)"`, readOllamaWeights),
	markLine(" started in ", `msg="llama.(?:runner|server) started in`, finishLoading),

	slowLine(
		"prompt_truncated",
		"truncating input prompt",
		`msg="truncating input prompt" limit=(\d+) prompt=(\d+)`,
		"A prompt of $2 tokens was cut to $1, which also keeps it from hitting the prefix cache.",
		"Raise OLLAMA_CONTEXT_LENGTH.",
	),
	slowLine("one_at_a_time", "parallel requests", `does not currently support parallel requests`,
		"Ollama runs this architecture one request at a time, whatever OLLAMA_NUM_PARALLEL says.",
		"Use another engine for concurrent requests."),
	slowLine("no_flash_attention", "flash attention", `flash attention enabled but not supported by (gpu|model)`,
		"Flash attention was asked for, but the $1 does not support it.", "Update Ollama."),

	causeLine("more system memory", `requires more system memory \(([\d.]+ \w+)\) than is available \(([\d.]+ \w+)\)`,
		cause{text: "out of memory on the host: $1 is needed, and $2 is available", lacksMemory: true, deadly: true}),
	newLogLine("terminated", `level=ERROR .*(?:terminated" error="|process has terminated: )([^"]*)`, readRunnerDeath),
}

func readOllamaConfig(l *Log, parts []string) {
	l.ggml.machine.defaults = traces.Setup{
		MaxBatch:      positive(argument(parts[1], "OLLAMA_NUM_PARALLEL")),
		ContextTokens: positive(argument(parts[1], "OLLAMA_CONTEXT_LENGTH")),
	}
}

// readOllamaDevice reads a line that follows the search for GPUs, in which runners may crash without harm.
func readOllamaDevice(l *Log, parts []string) {
	l.ggml.machine.hasGPU = parts[1] != "cpu"
	l.fate.recover()
}

func readOllamaPlan(l *Log, parts []string) {
	l.ggml.machine.plannedLayers = number(parts[1])
	l.ggml.machine.plannedOffloaded = number(parts[2])
}

// readOllamaRunner reads the command of the process that loads a model. Later versions send it the settings instead.
func readOllamaRunner(l *Log, parts []string) {
	l.restart()
	l.ggml.isServer = true
	machine := &l.ggml.machine
	l.Layers = machine.plannedLayers
	l.Offloaded = machine.plannedOffloaded
	machine.plannedLayers = 0
	machine.plannedOffloaded = 0

	command := Words(strings.Fields(strings.ReplaceAll(parts[1], `"`, "")))
	l.update(traces.Setup{KVType: term(command.value("--kv-cache-type"))}.Or(readLlamaCppLaunch(command)))
}

// readOllamaLoad reads the request for one placement of the model. The sizes of the last one follow it.
func readOllamaLoad(l *Log, parts []string) {
	l.ggml.model.ollamaWeights = nil
	l.update(traces.Setup{
		KVTokens:    positive(argument(parts[1], "KvSize")),
		MaxBatch:    positive(argument(parts[1], "Parallel")),
		BatchTokens: positive(argument(parts[1], "BatchSize")),
		KVType:      term(argument(parts[1], "KvCacheType")),
		Attention:   ggmlAttention(argument(parts[1], "FlashAttention")),
	})
}

func readOllamaFileType(l *Log, parts []string) {
	if parts[1] != "unknown" {
		l.update(asQuantization(parts[1]))
	}
}

func readOllamaWeights(l *Log, parts []string) {
	const maxDevices = 256
	model := &l.ggml.model
	if model.ollamaWeights == nil {
		model.ollamaWeights = map[string]float64{}
	}
	if len(model.ollamaWeights) < maxDevices {
		model.ollamaWeights[parts[1]] = amount(parts[2]) * byteUnits[parts[3]]
	}
}

func readRunnerDeath(l *Log, parts []string) {
	if strings.Contains(parts[1], "signal: killed") {
		l.fate.suspect(killed)
	}
	l.die()
}

func finishOllamaLog(l *Log) {
	weights := l.ggml.model.ollamaWeights
	// With llama.cpp inside, these are only Ollama's estimates.
	if l.Weights == (Weights{}) {
		for _, device := range slices.Sorted(maps.Keys(weights)) {
			if hostBuffer.MatchString(device) {
				l.Weights.OnCPU += weights[device]
			} else {
				l.Weights.OnGPU += weights[device]
			}
		}
	}
	if setup := l.Setup; setup.KVTokens != nil && setup.MaxBatch != nil {
		l.assume(traces.Setup{ContextTokens: new(*setup.KVTokens / *setup.MaxBatch)})
	}
	l.assume(l.ggml.machine.defaults)
	finishGGMLLog(l)
	l.Weights.Advice = OllamaOffloadAdvice
}
