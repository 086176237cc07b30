version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - rowserrcheck
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
    - depguard
  settings:
    depguard:
      rules:
        testenv-stays-out-of-the-product:
          files: ["!$test", "!**/bench/**", "!**/internal/e2e/**"]
          deny:
            - pkg: github.com/headpond/headpond/internal/testenv
              desc: it is for tests, benchmarks and the demo
        producers-link-no-mysql-driver:
          files: ["**/buffer/*.go", "**/schema/*.go", "**/internal/entry/*.go", "**/internal/queue/*.go", "!$test"]
          deny:
            - pkg: github.com/go-sql-driver/mysql
              desc: a producer needs only Redis
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 25
    misspell:
      ignore-rules: [amout] # the example of a mistyped column
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: false # cleanups run after t.Context ends
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/headpond/headpond]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
