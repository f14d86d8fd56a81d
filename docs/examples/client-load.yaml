# Client load, as clients x prompt x output, with unique inputs.
#   reprise replay --plan docs/examples/client-load.yaml -o runs/
#   reprise compare runs/ --by throughput --html report.html
# A decode step of the first simulated engine takes 8 ms, and 0.05 ms more for each request in
# it. The second takes 5 ms and 0.5 ms, so it wins until seven clients decode at once. Put real
# commands in their place.

rounds: 3

# Each warms up with one request for each client.
workloads:
  - {name: 1x1kx256, concurrency: 1, warmup: 1, generate: requests --requests 6 --input-tokens 1k --output-tokens 256}
  - {name: 4x256x1k, concurrency: 4, warmup: 4, generate: requests --requests 12 --input-tokens 256 --output-tokens 1k}
  - {name: 8x1kx256, concurrency: 8, warmup: 8, generate: requests --requests 32 --input-tokens 1k --output-tokens 256}
  - {name: 8x4kx128, concurrency: 8, warmup: 8, generate: requests --requests 32 --input-tokens 4k --output-tokens 128}
  - {name: 16xagenticx256, concurrency: 16, warmup: 16, generate: agentic --sessions 16 --turns 4 --sub-agents 0 --output-tokens 256}
  - {name: 32x1kx256, concurrency: 32, warmup: 32, generate: requests --requests 96 --input-tokens 1k --output-tokens 256}

targets:
  - name: batcher
    url: http://127.0.0.1:18001
    command: reprise sim --listen 127.0.0.1:18001 --prefill 10us --decode 8ms --decode-per-request 50us
  - name: sprinter
    url: http://127.0.0.1:18002
    command: reprise sim --listen 127.0.0.1:18002 --prefill 10us --decode 5ms --decode-per-request 500us
