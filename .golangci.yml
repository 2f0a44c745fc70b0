version: "2"
run:
  allow-parallel-runners: true
  build-tags: [slow]
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    forbidigo:
      forbid:
        - pattern: ^(os\.(L?[sS]tat|Open.*|Read.*|DirFS)|filepath\.(EvalSymlinks|Glob|Walk.*))$
          msg: Read through the workspace's disk, so that the cache of compiled gates sees a change.
        - pattern: ^(doublestar\.(Filepath)?Glob.*|exec\..*|filepath\.Abs|workspace\.Contains)$
          msg: This reads files or the working folder, and the cache of compiled gates would miss a change.
        - pattern: ^(os\.(Environ|ExpandEnv|Getenv|Getwd|LookupEnv|User.*Dir)|time\.(Now|Since|Until))$
          msg: The cache of compiled gates compares neither the time nor the environment, apart from homeFolder.
    lll:
      line-length: 120
    misspell:
      ignore-rules: [signins] # It is the plural of sign-in, in a store's name.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: 'internal/gate/[^/]+\.go$'}
      - {linters: [forbidigo], path: '(_test|internal/gate/disk)\.go$'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
