# The first target is the engine as it was, and each other has the setting of a finding.
# Run it with `reprise replay --plan FILE -o DIR`. `reprise compare DIR` then sets each gain beside its bound.
# A run holds no keys, so set these variables first:
#   REPRISE_API_KEY: the value of --api-key
rounds: 1
workloads:
  - name: chat.parquet
    trace: /tmp/llm/chat.parquet
    concurrency: 1
targets:
  - name: llama
    url: http://127.0.0.1:8080
    command: [llama-server, --offline, --port, "8080", -t, "1", -m, tiny.gguf, -c, "8192", --no-cache-prompt, --api-key, '{REPRISE_API_KEY}']
    dir: /tmp/llm
    from-env: [REPRISE_API_KEY]
    api-key-env: REPRISE_API_KEY
  - name: llama-fix-cache_off
    url: http://127.0.0.1:8080
    command: [llama-server, --offline, --port, "8080", -t, "1", -m, tiny.gguf, -c, "8192", --api-key, '{REPRISE_API_KEY}']
    dir: /tmp/llm
    from-env: [REPRISE_API_KEY]
    api-key-env: REPRISE_API_KEY
    fix:
      findings: [cache_off]
      change: without --no-cache-prompt
      baseline: llama
      max-gain: 0.8241
      gain-of: ttft.mean
