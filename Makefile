PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

.PHONY: build install demo test lint bench deps

build:
	go build -o bin/anvil ./cmd/anvil

install: build
	install -D bin/anvil "$(DESTDIR)$(PREFIX)/bin/anvil"

# What anvil needs in order to build and check targets.
deps:
	.ci/deps run

demo: deps build
	.ci/demo

test:
	.ci/deps test
	.ci/agent-clis
	go test -timeout 60m ./...

lint:
	.ci/deps lint
	go vet ./...
	.tools/bin/golangci-lint run ./...

bench:
	.ci/deps bench
	go test -run '^$$' -bench . -benchtime 1x -timeout 60m -p 1 ./...
