LINT_VERSION := v2.16.0
LINT         := $(CURDIR)/.tools/golangci-lint-$(LINT_VERSION)/golangci-lint

# The packages that start goroutines or are shared between them.
CONCURRENT := $(addprefix ./internal/,api/... auth bucket catalog cluster cpu db exec ingest ingest/source memory meta plan store/replicate store/shard wal)

# For builds that only have to succeed. Not optimizing saves a third of their time.
QUICK := -gcflags='all=-N -l -dwarf=false'
RACE  := -race $(QUICK) -gcflags='./...='

# The packages that have tests with real servers or clients.
SERVED = $(shell grep -rlE '^//go:build (clients|services)' --include='*_test.go' test internal | xargs -n1 dirname | sort -u)

# The tag leaves out the part of Google's storage client that only its gRPC transport uses, which is slow to build.
TAGS := disable_grpc_modules
# Checks do without cmd/basalt/default.pgo, with which every library would be compiled a second time.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -tags=$(TAGS) $(if $(filter-out build dist,$(MAKECMDGOALS)),-pgo=off)
export CGO_ENABLED := 0
# The compiler and the linter are quicker with more garbage.
export GOGC := 300
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

# Runs a command in each module. The benchmarks link DuckDB, which needs cgo.
each = $(1) && (cd internal/kernel/gen && $(1)) && (cd bench && CGO_ENABLED=1 $(1))

.PHONY: build dist test lint generated unit sqllogic services race cross console waiting building

build:
	go build -o bin/basalt ./cmd/basalt

# Archives, a .deb and checksums in dist/, for all four targets or those in TARGETS.
dist:
	packaging/dist.sh $(TARGETS)

# The tests of services and of the console mostly wait, so the other builds are made beside them, at low priority.
test: lint generated unit sqllogic
	$(MAKE) -j2 waiting building
	$(MAKE) race

waiting:
	$(MAKE) -j1 services console

building: cross
	CGO_ENABLED=1 nice -n 19 go build $(RACE) $(CONCURRENT)

$(LINT):
	GOBIN=$(dir $(LINT)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# The linter includes go vet.
lint: $(LINT)
	$(call each,$(LINT) run --config $(CURDIR)/.golangci.yml ./...)

# Generates in a copy, so that a stale file is reported and not silently replaced.
generated:
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
	mkdir $$copy/internal && cp go.mod go.sum $$copy && cp -R internal/kernel $$copy/internal && \
	go generate -C $$copy ./internal/kernel && \
	{ diff -rq internal/kernel $$copy/internal/kernel || { echo 'run: go generate ./internal/kernel'; exit 1; }; }

unit:
	go test -vet=off $$(go list ./... | grep -vFx $(addprefix -e github.com/basalt-db/basalt/,$(SERVED)))
	cd internal/kernel/gen && go test -vet=off ./...
	cd bench && CGO_ENABLED=1 go test -vet=off ./...

sqllogic:
	go test -vet=off ./test/sqllogic -all

# Real servers and real clients, which the tests install. One that cannot be had is listed as skipped, or fails if CI is set.
services:
	go test -vet=off -tags clients,services,$(TAGS) -p 3 -v $(addprefix ./,$(SERVED)) | grep -vE '^ *(=== |--- PASS|time=)'

# The web console: lint, types, built files current, and tests in headless Chromium.
console:
	$(MAKE) -C web -j3 check test

# The race detector needs cgo. With -short, the tests on large data are left to the run above.
race:
	CGO_ENABLED=1 go test -vet=off -short $(RACE) $(CONCURRENT)

# One build covers both the other processor and the other system.
cross:
	GOOS=darwin GOARCH=arm64 nice -n 19 go build $(QUICK) -o /dev/null ./cmd/basalt
