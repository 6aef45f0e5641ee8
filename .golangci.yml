version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nilerr, unconvert, unparam, gocritic]
  settings:
    depguard:
      # No import points up the table in docs/architecture.md.
      rules:
        ground:
          list-mode: lax
          files: ["**/internal/{failure,prose,config,record,workspace,history,source,sandbox,secrets,embargo}/*.go", "!$test"]
          deny: [{ pkg: anvil/internal }]
          allow:
            - anvil/internal/config$
            - anvil/internal/embargo$
            - anvil/internal/failure$
            - anvil/internal/history$
            - anvil/internal/prose$
            - anvil/internal/record$
            - anvil/internal/sandbox$
            - anvil/internal/secrets$
            - anvil/internal/source$
            - anvil/internal/workspace$
        reading:
          list-mode: lax
          files: ["**/internal/{codemap,api,crash,toolchain}/*.go", "!$test"]
          deny: [{ pkg: anvil/internal }]
          allow:
            - anvil/internal/api$
            - anvil/internal/codemap$
            - anvil/internal/config$
            - anvil/internal/crash$
            - anvil/internal/embargo$
            - anvil/internal/failure$
            - anvil/internal/history$
            - anvil/internal/prose$
            - anvil/internal/record$
            - anvil/internal/sandbox$
            - anvil/internal/secrets$
            - anvil/internal/source$
            - anvil/internal/toolchain$
            - anvil/internal/workspace$
        judgement:
          list-mode: lax
          files: ["**/internal/{receipt,coverage,rank,audit,evidence,disclosure}/*.go", "!$test"]
          deny: [{ pkg: anvil/internal }]
          allow:
            - anvil/internal/api$
            - anvil/internal/audit$
            - anvil/internal/codemap$
            - anvil/internal/config$
            - anvil/internal/coverage$
            - anvil/internal/crash$
            - anvil/internal/disclosure$
            - anvil/internal/embargo$
            - anvil/internal/evidence$
            - anvil/internal/failure$
            - anvil/internal/history$
            - anvil/internal/prose$
            - anvil/internal/rank$
            - anvil/internal/receipt$
            - anvil/internal/record$
            - anvil/internal/sandbox$
            - anvil/internal/secrets$
            - anvil/internal/source$
            - anvil/internal/toolchain$
            - anvil/internal/workspace$
        work:
          list-mode: lax
          files: ["**/internal/{session,findings,targets,triage,harness,fuzz,fixcheck,bisect,sitting,agent,review,research}/*.go", "!$test"]
          deny: [{ pkg: anvil/internal }]
          allow:
            - anvil/internal/agent$
            - anvil/internal/api$
            - anvil/internal/audit$
            - anvil/internal/bisect$
            - anvil/internal/codemap$
            - anvil/internal/config$
            - anvil/internal/coverage$
            - anvil/internal/crash$
            - anvil/internal/disclosure$
            - anvil/internal/embargo$
            - anvil/internal/evidence$
            - anvil/internal/failure$
            - anvil/internal/findings$
            - anvil/internal/fixcheck$
            - anvil/internal/fuzz$
            - anvil/internal/harness$
            - anvil/internal/history$
            - anvil/internal/prose$
            - anvil/internal/rank$
            - anvil/internal/receipt$
            - anvil/internal/record$
            - anvil/internal/research$
            - anvil/internal/review$
            - anvil/internal/sandbox$
            - anvil/internal/secrets$
            - anvil/internal/session$
            - anvil/internal/sitting$
            - anvil/internal/source$
            - anvil/internal/targets$
            - anvil/internal/toolchain$
            - anvil/internal/triage$
            - anvil/internal/workspace$
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
