version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nilerr, unconvert, unparam, gocritic]
  settings:
    misspell:
      ignore-rules: [programme]
    depguard:
      # No import points up the table in docs/architecture.md.
      rules:
        ground:
          files: ["**/internal/{failure,prose,secrets,record,workspace,history,source,sandbox,config,embargo}/**"]
          deny:
            - { pkg: anvil/internal/codemap }
            - { pkg: anvil/internal/crash }
            - { pkg: anvil/internal/toolchain }
            - { pkg: anvil/internal/api }
        reading:
          files: ["**/internal/{failure,prose,secrets,record,workspace,history,source,sandbox,config,embargo,codemap,crash,toolchain,api}/**"]
          deny:
            - { pkg: anvil/internal/audit }
            - { pkg: anvil/internal/rank }
            - { pkg: anvil/internal/coverage }
            - { pkg: anvil/internal/evidence }
            - { pkg: anvil/internal/receipt }
        judgement:
          files: ["**/internal/{failure,prose,secrets,record,workspace,history,source,sandbox,config,embargo,codemap,crash,toolchain,api,audit,rank,coverage,evidence,receipt,disclosure}/**"]
          deny:
            - { pkg: anvil/internal/research }
            - { pkg: anvil/internal/review }
            - { pkg: anvil/internal/fuzz }
            - { pkg: anvil/internal/harness }
            - { pkg: anvil/internal/triage }
            - { pkg: anvil/internal/exchange }
        faces:
          files: ["**/internal/**", "!**/internal/{cli,site}/**"]
          deny:
            - { pkg: anvil/internal/site }
        work:
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny:
            - { pkg: anvil/internal/cli }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
