package engine

import (
	"cmp"
	"strings"
	"testing"
)

const (
	traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n"
	torchOOM  = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has 1 GiB free.\n"
	vllmStart = "INFO [api_server.py:1] vLLM API server version 0.14.1\n"
	vllmDies  = "ERROR [core.py:1] EngineCore encountered a fatal error.\n"
)

func TestTheCauseOfACrash(t *testing.T) {
	vllmServes := storedLog(t, "vllm-eager")
	sglangServes := storedLog(t, "sglang")
	llamaServes := storedLog(t, "llamacpp")
	ollamaServes := storedLog(t, "ollama-offload")
	for _, test := range []struct{ name, log, want string }{
		{"the first error, and not those that follow from it",
			vllmServes + vllmDies + traceback + torchOOM + traceback + "vllm.v1.EngineDeadError: see above\n",
			"CUDA out of memory while allocating 2.00 GiB"},
		{"an older vLLM", vllmServes + "ERROR [core.py:1] EngineCore hit an exception: " + traceback + torchOOM,
			"CUDA out of memory while allocating 2.00 GiB"},
		{"a newer wording of a small cache", vllmStart + "ValueError: the model's max seq len (8192), 2.0 GiB " +
			"KV cache is needed, which is larger than the available KV cache memory (1.0 GiB).\n",
			"KV cache too small: 8192 tokens need 2.0 GiB of memory, and 1.0 GiB is available"},
		{"an unknown error at the start is quoted", vllmStart + traceback + "ImportError: no libcudart.so.12\n",
			"ImportError: no libcudart.so.12"},
		{"the last of a chain", vllmStart + traceback + "KeyError: 'x'\nThe above exception was the direct cause\n" +
			traceback + "ValueError: unknown model type\n", "ValueError: unknown model type"},
		{"a later one could quote a request", vllmServes + vllmDies + traceback + "KeyError: 'my diary'\n",
			"KeyError on line 14 of the log"},
		{"a port", vllmStart + "OSError: [Errno 98] Address already in use\n", "its port is in use"},
		{"a shell's word", vllmServes + "Killed\n", killed.text},
		{"systemd's word", ollamaServes + "ollama.service: Failed with result 'oom-kill'.\n",
			"out of memory on the host: the OOM killer ended the process"},
		{"a signal", llamaServes + "llama.service: Main process exited, code=dumped, status=4/ILL\n",
			"the process ended with SIGILL"},
		{"SGLang", sglangServes + "[TP0] Scheduler hit an exception: " + traceback +
			"RuntimeError: CUDA error: an illegal memory access was encountered\n", "illegal memory access on a GPU"},
		{"TGI", "INFO text_generation_launcher: Args {\n}\n" +
			"RuntimeError: Not enough memory to handle 4096 prefill tokens.\n" +
			"ERROR text_generation_launcher: Webserver Crashed\n",
			"out of memory in the warm-up, for 4096 prefill tokens"},
		{"an assertion, and not the abort", llamaServes +
			"/src/ggml.c:12: GGML_ASSERT(a) failed\nAborted (core dumped)\n",
			"an assertion of ggml failed at ggml.c:12"},
		{"another kind of file", "gguf_init_from_file: invalid magic characters: '<!DO', expected 'GGUF'\n" +
			"main: exiting due to model loading error\n", "the model's file is not a GGUF file"},
		{"Ollama's runner", ollamaServes + "CUDA error: out of memory\n" +
			`level=ERROR source=server.go:1 msg="llama runner terminated" error="exit status 2"`, "CUDA out of memory"},

		{"a log that simply ends", vllmStart, ""},
		{"an error in one request", vllmServes + traceback + "ValueError: the prompt is too long\n", ""},
		{"a warning", vllmStart + "WARNING [tuner.py:1] skipped a tactic: CUDA error: out of memory\n", ""},
		{"errors after a stop", vllmServes + "INFO [launcher.py:1] Shutting down FastAPI HTTP server.\n" +
			"vllm.v1.EngineDeadError: see above\nKilled\n", ""},
		{"an allocation that was tried again",
			"allocating 900.00 MiB on device 0: cudaMalloc failed: out of memory\n" + llamaServes, ""},
		{"a prompt", vllmServes + "INFO Received request 1: prompt: 'why Segmentation fault?'\n", ""},
		{"the end of a long prompt",
			llamaServes + `request: {"content":"` + strings.Repeat("word ", 20_000) + `Segmentation fault"}`, ""},
	} {
		for _, form := range []string{"plain", "compose", "timestamps", "journalctl"} {
			got := *cmp.Or(readText(t, collected(strings.TrimSpace(test.log), collectors[form])).Setup.Crash, new(""))
			if got != test.want {
				t.Errorf("%s, %s: got %q, want %q", test.name, form, got, test.want)
			}
		}
	}
}

func TestACrashStandsUntilTheEngineIsReadyAgain(t *testing.T) {
	crash := storedLog(t, "vllm-crash")
	if readText(t, crash+vllmStart).Setup.Crash == nil {
		t.Error("a start that has only begun hid the crash before it")
	}
	l := readText(t, crash+storedLog(t, "vllm-eager"))
	if l.Setup.Crash != nil || !strings.HasPrefix(l.EarlierCrash, "KV cache too small") {
		t.Errorf("got the crash %v and the earlier one %q, want only an earlier one", l.Setup.Crash, l.EarlierCrash)
	}
}

func TestAQuotedErrorHasNoKey(t *testing.T) {
	key := "hf_" + strings.Repeat("aB3x", 9)
	crash := readText(t, vllmStart+traceback+"ValueError: the token "+key+" was refused\n").Setup.Crash
	if crash == nil || strings.Contains(*crash, key) {
		t.Errorf("got %q, want the error without its key", *cmp.Or(crash, new("")))
	}
}
