# Long-context prefill: single requests of 75k, 82k and 184k tokens.
#   reprise replay --plan docs/examples/long-context.yaml -o runs/
#   reprise compare runs/ --by ttft.p50 --html report.html
# The simulated engines prefill 15,000 and 5,000 tokens a second, and the second dies of the
# longest prompt. Put real commands in their place.

# With one request in a trial, only rounds can tell a difference from chance.
rounds: 3
concurrency: 1
cache: none

workloads:
  - name: 75k
    generate: requests --requests 1 --input-tokens 75k --output-tokens 16
  - name: 82k
    generate: requests --requests 1 --input-tokens 82k --output-tokens 16
  - name: 184k
    generate: requests --requests 1 --input-tokens 184k --output-tokens 16

targets:
  - name: quick
    url: http://127.0.0.1:18001
    command: reprise sim --listen 127.0.0.1:18001 --prefill 66667ns
  - name: fragile
    url: http://127.0.0.1:18002
    command: reprise sim --listen 127.0.0.1:18002 --prefill 200us --crash-over 131072
