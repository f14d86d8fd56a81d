# reprise replay --plan docs/examples/shootout.yaml -o runs/
# It runs anywhere, on two simulated engines. Put real commands in their place.
rounds: 2

# A setting at this level applies to every workload.
warmup: 2

workloads:
  - name: chat
    generate: chat --sessions 6 --rate 20 --turns 2 --output-tokens 16 --think 0.1s
    timing: causal
    load: [1, 2]
  - name: batch
    generate: requests --requests 16 --input-tokens 1k --output-tokens 16
    concurrency: 8
    cache: none

targets:
  - name: quick
    url: http://127.0.0.1:18001
    command: reprise sim --listen 127.0.0.1:18001 --decode 2ms
  - name: slow
    url: http://127.0.0.1:18002
    command: reprise sim --listen 127.0.0.1:18002 --decode 6ms
