VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
PLATFORM = $(shell go env GOOS)-$(shell go env GOARCH)
RELEASE = catproxy-$(VERSION)-$(PLATFORM)

# One on PATH is used if there is one.
GOLANGCI_LINT ?= $(or $(shell command -v golangci-lint),bin/golangci-lint)
GOLANGCI_LINT_VERSION = v2.15.0
FUZZTIME ?= 30s

# With one setting for all targets, the parser's C code is compiled once, and once more for the race detector.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# pg_query_go v5 is reported not to build on macOS 15.4 and later without this.
ifeq ($(shell uname -s),Darwin)
export CGO_CFLAGS += -O2 -DHAVE_STRCHRNUL
endif

.PHONY: build install dist demo test test-control-plane test-clients test-install lint fuzz bench bench-memory bench-clients clean

build:
	CGO_ENABLED=1 go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/catproxy ./cmd/catproxy

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/catproxy '$(DESTDIR)$(PREFIX)/bin/catproxy'

dist: build
	rm -rf dist
	mkdir -p 'dist/$(RELEASE)'
	cp -R bin/catproxy LICENSE README.md CHANGELOG.md docs deploy 'dist/$(RELEASE)'
	cp -R tests/bench/scripts 'dist/$(RELEASE)/pgbench'
	tar -C dist -czf 'dist/$(RELEASE).tar.gz' '$(RELEASE)'
	rm -r 'dist/$(RELEASE)'
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

demo:
	@echo 'Building. The first time this downloads DuckDB and compiles the SQL parser, which takes a few minutes.'
	@go run ./tests/cmd/demo $(ARGS)

# The race detector watches these packages, in which goroutines compete, and the catproxy of the first end-to-end run.
RACING = ./proxy ./snapshotcache ./internal/admin ./internal/certs ./internal/ducklake ./internal/loginguard ./internal/footprint \
	./internal/socket ./internal/stats ./internal/upstream
# The slowest package comes first, so that the others run beside it.
OTHERS = ./tests/cache $$(go list ./... | grep -vxF "$$(go list ./tests/cache $(RACING))")
# A control plane has workers, wraps errors, writes arguments into the text, and takes cancels
# differently. make test repeats the tests of those things on one, and test-control-plane all others.
MODE_MATTERS = Worker|FaultIn|Error|Parameter|Cancel|Shapes|Probe|Recorded
# SHORT= runs every case of the tests that otherwise take a sample. Go's test cache does not see
# the binary of the end-to-end tests, hence the count.
SHORT ?= -short
GOTEST = go test $(SHORT) -count=1 -parallel 3 -timeout 20m
ON_CONTROL_PLANE = CATPROXY_TEST_BINARY='$(CURDIR)/bin/catproxy' CATPROXY_TEST_MODE=control-plane $(GOTEST)
test: build
	scripts/need-packages postgresql
	-scripts/need-packages pgbouncer
	GORACE=atexit_sleep_ms=0 $(GOTEST) -race $(RACING)
	go build -race -o bin/catproxy-race ./cmd/catproxy
	@echo 'Testing the rest, in standalone mode'
	@CATPROXY_TEST_BINARY='$(CURDIR)/bin/catproxy-race' $(GOTEST) $(OTHERS)
	$(ON_CONTROL_PLANE) -run '$(MODE_MATTERS)' ./tests/cache ./tests/relay

test-control-plane: build
	scripts/need-packages postgresql
	$(ON_CONTROL_PLANE) -skip '$(MODE_MATTERS)' ./tests/cache ./tests/relay
	$(ON_CONTROL_PLANE) ./cmd/... ./tests/sink

test-clients:
	tests/clients/install.sh
	go test -tags clients -count=1 -v ./tests/clients/

test-install:
	scripts/test-install

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags clients ./... ./tests/testdata
	$(GOLANGCI_LINT) run ./... ./tests/testdata

bin/golangci-lint:
	GOBIN='$(CURDIR)/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

fuzz:
	go test ./internal/wire -run '^$$' -fuzz FuzzFraming -fuzztime $(FUZZTIME)
	go test ./internal/wire -run '^$$' -fuzz FuzzStartup -fuzztime $(FUZZTIME)
	go test ./rewrite -run '^$$' -fuzz FuzzScan -fuzztime $(FUZZTIME)
	go test ./internal/planner -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)

bench:
	scripts/need-packages postgresql
	-scripts/need-packages pgbouncer pgpool2
	go run ./tests/cmd/bench $(ARGS)

bench-memory:
	scripts/need-packages postgresql
	go test -run '^$$' -bench . -benchtime 1x -timeout 20m ./snapshotcache ./tests/relay

# TOOLS='jdbc-sync dbt' chooses tools.
bench-clients:
	tests/clients/install.sh
	go test -tags clients -v -run '^$$' -bench CatalogTime -benchtime 1x -timeout 0 ./tests/clients/ -tools '$(TOOLS)'

clean:
	rm -rf bin dist
