version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|log\.(Print|Fatal).*|os\.(Exit|Stdout|Stderr))$
          msg: libraries never print or exit
  exclusions:
    rules:
      - path: ^(cmd|internal/bench|internal/release)/
        linters: [forbidigo]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
