LINT_VERSION := v2.16.0
LINT         := $(CURDIR)/.tools/golangci-lint-$(LINT_VERSION)/golangci-lint
MODULES      := . internal/kernel/gen bench

# The packages that start goroutines or are shared between them.
CONCURRENT := $(addprefix ./internal/,api/... auth bucket catalog cli db exec ingest/... meta node plan store/... value wal)

export CGO_ENABLED := 0

.PHONY: build test lint vet generated unit race cross

build:
	go build -o bin/basalt ./cmd/basalt

test: lint vet generated unit race cross

$(LINT):
	GOBIN=$(dir $(LINT)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

lint: $(LINT)
	for m in $(MODULES); do (cd $$m && $(LINT) run --config $(CURDIR)/.golangci.yml ./...) || exit 1; done

vet:
	for m in $(MODULES); do go vet -C $$m ./... || exit 1; done

# Generates in a copy, so that a stale file is reported and not silently replaced.
generated:
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
	mkdir $$copy/internal && cp go.mod go.sum $$copy && cp -R internal/kernel $$copy/internal && \
	go generate -C $$copy ./internal/kernel && \
	{ diff -rq internal/kernel $$copy/internal/kernel || { echo 'run: go generate ./internal/kernel'; exit 1; }; }

unit:
	for m in $(MODULES); do go test -C $$m ./... || exit 1; done

# The race detector needs cgo. With -short, the tests on large data are left to the run above.
race:
	CGO_ENABLED=1 go test -race -short $(CONCURRENT)

cross:
	GOOS=linux GOARCH=arm64 go build -o /dev/null ./cmd/basalt
	GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/basalt
