# One stream at 32, 128 and 512 output tokens, with a profile of each engine.
#   reprise replay --plan docs/examples/one-stream.yaml -o runs/
#   reprise compare runs/ --by user_speed.p50 --html report.html
#   reprise analyze runs/synced --baseline runs/smooth --workload 128
# The simulated engines decode 200 and 125 tokens a second: the second loses 3 ms in each step
# to a sync. Put real commands in their place.

concurrency: 1
warmup: 1
profile: true
profile-requests: 3

workloads:
  - {name: "32", generate: requests --requests 6 --input-tokens 128 --output-tokens 32}
  - {name: "128", generate: requests --requests 6 --input-tokens 128 --output-tokens 128}
  - {name: "512", generate: requests --requests 6 --input-tokens 128 --output-tokens 512}

targets:
  - name: smooth
    url: http://127.0.0.1:18001
    command: reprise sim --listen 127.0.0.1:18001 --decode 5ms --decode-per-request 0s
  - name: synced
    url: http://127.0.0.1:18002
    command: reprise sim --listen 127.0.0.1:18002 --decode 5ms --decode-per-request 0s --fault serial_steps
