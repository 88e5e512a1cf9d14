version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [sasy]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
