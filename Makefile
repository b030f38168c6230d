# Everyday tasks: `make help` lists them. Those that make a release are in release.mk.

.DEFAULT_GOAL := build
include release.mk

MODULES := . $(patsubst %/go.mod,%,$(shell find */ -name go.mod))
GOLANGCI_LINT_VERSION := v2.15.0
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/container-exporter-lab/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint
SCRIPTS := .ci/run fixtures/capture deploy/image/busybox $(wildcard lab/* deploy/packages/*.sh)

SOAK_DURATION ?= 20m
SOAK_TIMING ?= 1
FUZZ_TIME ?= 1m
BENCH ?= WorkingNode
TESTS ?= .

# One setting for every task, so that they share Go's build cache.
export CGO_ENABLED := 0
override GOFLAGS += $(BUILD_FLAGS)
export GOFLAGS

# Property tests try the same cases in every run, unless given another seed.
export RAPID_SEED ?= 1
export RAPID_NOFAILFILE := true

RUN_TESTS := go -C e2e run ./runtests
# A test that was asked for by name must not pass by being skipped.
RUN_ONE := CI=true go -C e2e test -count=1 -timeout=0 -v -run
peer = $(or $(abspath $(PEER)),$(error name a cAdvisor binary: make $@ PEER=path/to/cadvisor))
given = $(1)="$(or $(abspath $($(1))),$(error name a path: make $@ $(1)=PATH))"

.PHONY: build run test test-latest test-crio test-docker test-endings test-alerts test-machine test-disks test-mixin test-scrapers test-operator test-race lint parity soak fuzz bench help

build: ## Build ./container_exporter, static and stamped with its version
	$(GO_BUILD) -o container_exporter .

run: build ## Build it and serve on :8080; ARGS takes flags
	./container_exporter $(ARGS)

test: ## Run every test that can run here, and list the others
	@$(RUN_TESTS) $(abspath $(MODULES))

test-latest: ## Run the guest's tests, and more of the runtimes', on Debian testing (not in CI)
	GUEST_SUITE=forky $(RUN_ONE) '/^guest$$'

test-crio: ## Compare with the kubelet on the CRI-O whose crio and pinns are in CRIO_BIN (not in CI)
	CRIO_BIN="$(or $(abspath $(CRIO_BIN)),$(error name a folder: make $@ CRIO_BIN=DIR))" $(RUN_ONE) '^TestOnCRIO$$'

test-docker: ## Run the sandbox's TESTS (all) on the Docker whose programs are in DOCKER_BIN (not in CI)
	$(call given,DOCKER_BIN) $(RUN_ONE) '$(TESTS)' -skip /guest

test-endings: ## Have each runtime's containers OOM-killed at each limit, and print how often an end is read in time
	$(RUN_ONE) '^TestEnding(Matrix|Shares)' -tags bench

test-alerts: ## Play outages and routine work under Prometheus, with the rules' real times (not in CI)
	$(RUN_ONE) '^TestAlertsInFull' -tags bench

test-machine: ## Run the longer tests of systemd, LXC, Incus and nerdctl (not in CI)
	$(RUN_ONE) '^TestMachine' -tags bench

test-disks: ## Measure millions of files, and a thousand volumes, in real time (not in CI)
	$(RUN_ONE) '^TestDisks' -tags bench

test-mixin: ## Run the queries of the kubernetes-mixin that was built in MIXIN, with the binary KUBE_STATE_METRICS (not in CI)
	$(call given,MIXIN) $(call given,KUBE_STATE_METRICS) $(RUN_ONE) '^TestMixin$$' -tags bench

test-scrapers: ## Compare what the programs VMAGENT and OTELCOL push with what Prometheus stores (not in CI)
	$(call given,VMAGENT) $(call given,OTELCOL) $(RUN_ONE) '^TestScrapers' -tags bench

test-operator: ## Install the chart under OPERATOR, with OPERATOR_CRDS, and run PROMETHEUS on the result (not in CI)
	$(call given,OPERATOR) $(call given,OPERATOR_CRDS) $(call given,PROMETHEUS) $(RUN_ONE) '^TestRealOperator' -tags bench

test-race: ## Run the tests with the race detector, in the exporter's binary too (needs gcc)
	CGO_ENABLED=1 go test -race ./...
	CGO_ENABLED=1 go build -race -ldflags '-linkmode=external -extldflags=-static' -o $(BUILD_DIR)/race/container_exporter .
	@LAB_EXPORTER="$(CURDIR)/$(BUILD_DIR)/race/container_exporter" $(RUN_TESTS) .

lint: $(GOLANGCI_LINT) ## Run gofmt, go vet and golangci-lint on every module, and shellcheck
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	for module in $(MODULES); do (cd $$module && go vet ./... && "$(GOLANGCI_LINT)" run) || exit; done
	shellcheck $(SCRIPTS)

$(TOOLS)/golangci-lint:
	GOBIN="$(TOOLS)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

parity: ## Print what differs from the cAdvisor binary that PEER names
	PEER="$(peer)" $(RUN_ONE) '^TestParity'

soak: ## Churn the containers of three runtimes and break containerd for SOAK_DURATION (20m)
	SOAK_DURATION=$(SOAK_DURATION) SOAK_TIMING=$(SOAK_TIMING) $(RUN_ONE) '^TestSoak$$'

fuzz: ## Run each fuzz target for FUZZ_TIME (1m)
	@for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) $$package || exit; \
		done; \
	done

bench: build ## Measure CPU, memory and scrape time beside the cAdvisor that PEER names; BENCH picks the part
	PEER="$(abspath $(PEER))" LAB_EXPORTER="$(CURDIR)/container_exporter" CI=true \
		go -C e2e test -count=1 -timeout=0 -v -tags bench -run '^Test($(BENCH))$$' ./bench

help: ## List the tasks
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
