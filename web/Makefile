DIST := ../internal/api/console/dist
BIN  := node_modules/.bin

# The server under test. Without one, it is built.
export BASALT ?= $(CURDIR)/.build/basalt

.PHONY: build check test bench screenshot server browser

build: node_modules/.package-lock.json
	$(BIN)/biome check --write
	node scripts/build.mjs $(DIST)

# Builds in a copy, so that a stale file is reported and not silently replaced.
check: node_modules/.package-lock.json
	$(BIN)/biome ci --error-on-warnings
	$(BIN)/tsc
	node scripts/build.mjs .build/dist
	@diff -rq .build/dist $(DIST) || { echo 'run: make -C web build'; exit 1; }

test: script := browser.test
bench: script := bench
screenshot: script := screenshot
test bench screenshot: node_modules/.package-lock.json server browser
	$(BIN)/esbuild test/$(script).ts --bundle --platform=node --format=esm --packages=external --log-level=warning --outdir=.build
	@if CHROMIUM=$$(cat .build/chromium) && test -n "$$CHROMIUM"; then export CHROMIUM; node --test-reporter=spec .build/$(script).js; \
	else echo 'SKIP: there is no Chromium on PATH, and it cannot be installed'; test -z "$$CI"; fi

# A target of its own, so that with -j it is installed beside the packages.
browser:
	mkdir -p .build && echo "$${CHROMIUM:-$$(scripts/chromium.sh)}" > .build/chromium

server:
ifeq ($(origin BASALT),file)
	go build -pgo=off -o $(BASALT) ../cmd/basalt
endif

node_modules/.package-lock.json: package-lock.json
	npm ci
