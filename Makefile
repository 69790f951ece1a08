GOLANGCI_LINT_VERSION := v2.15.0
SHELLCHECK_VERSION := 0.11.0
NVIM_VERSION := 0.12.2
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kstar-tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
SHELLCHECK := $(TOOLS)/shellcheck-$(SHELLCHECK_VERSION)/bin/shellcheck
NVIM := $(TOOLS)/nvim-$(NVIM_VERSION)/bin/nvim
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff

.PHONY: build dist test versions e2e wine matrix metrics soak bench faults fuzz lint apidiff record-release docs

build:
	go build -o bin/kstar ./cmd/kstar

dist:
	rm -rf dist
	go run ./release dist

# A developer's own settings of kstar must not reach a test.
unexport KSTAR_LIB KSTAR_DEBUG_IMAGE

# A plain go test tries only some of the random cases.
test e2e matrix: export KSTAR_TEST_ALL_SEEDS = 1

# Several tests run the compiler. With an empty build cache they would each compile the same packages, within go test's time limit.
test:
	go build ./...
	go test -race -timeout 30m ./... ./e2e/kubeletlogs

# With the oldest modules that go.mod allows, with the newest, and with those of real projects.
versions:
	GOWORK=off go vet ./...
	GOWORK=off go test -timeout 30m ./...
	e2e/newest vet ./...
	e2e/newest test -timeout 30m ./...
	go test -tags adopters -count 1 -timeout 30m ./e2e/adopters

e2e: $(NVIM)
	go test -race -tags nvim ./cmd/kstar -run TestNeovim -nvim $(NVIM)
	go test ./e2e/models -seeds 200
	go run ./cmd/kstar test --faults examples stdlib
	go test -race ./internal/cluster/command/scripts -shells dash,bash,busybox
	go test -race ./e2e -run TestShells -shells dash,bash,busybox
	e2e/with-cluster sh -c 'e2e/run && go test -C e2e/kubectl -count 1 .'

wine:
	e2e/wine

# For some stacks only: make matrix STACKS='nginx 1.29'
matrix:
	e2e/matrix $(STACKS)

metrics:
	server=$$(e2e/lab/build metrics-server 0.8.1)/metrics-server && \
		e2e/with-cluster sh -c "e2e/lab/cluster metrics $$server && e2e/run -tags e2e,metrics -v -run TestTop"

soak:
	e2e/run -v -race=false -timeout 3h -run TestSoak -commands 10000 -histories 1000 -stopped-runs 500 $(ARGS)

# For some jobs only: make bench ARGS='-run List -rounds 3'
bench:
	cd bench && ../e2e/with-cluster go test -tags e2e -timeout 1h $(ARGS)

faults:
	e2e/run -v -run TestFaults -kubectl
	e2e/with-cluster go test -C e2e/kubectl -count 1 -v -run TestFaults .

fuzz:
	go test ./internal/cluster/command/scripts -run '^$$' -fuzz FuzzFraming -fuzztime 30s
	go test ./internal/cluster/command/scripts -run '^$$' -fuzz FuzzAnyBytes -fuzztime 30s
	go test ./internal/script/data -run '^$$' -fuzz FuzzDecoders -fuzztime 30s
	go test ./internal/sim/shell -run '^$$' -fuzz FuzzAnyScript -fuzztime 30s -fuzzminimizetime 10x

lint: TAGS = adopters,e2e,metrics,nvim
lint: TAGGED = ./e2e ./e2e/adopters ./bench ./cmd/kstar
lint: $(SHELLCHECK) $(GOLANGCI_LINT) apidiff
	go vet ./...
	go vet -tags $(TAGS) $(TAGGED)
	$(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run --build-tags $(TAGS) $(TAGGED)
	for module in release e2e/kubectl e2e/kubeletlogs; do \
		(cd $$module && go vet . && $(GOLANGCI_LINT) run . && go mod tidy -diff) || exit; \
	done
	export GOWORK=off; for module in e2e/adopters/*/go.mod; do \
		(cd $${module%/*} && go vet . && $(GOLANGCI_LINT) run . && go mod tidy -diff) || exit; \
	done
	$(SHELLCHECK) internal/cluster/command/scripts/*.sh e2e/run .ci/run e2e/with-cluster e2e/matrix \
		e2e/newest e2e/wine e2e/lab/build e2e/lab/cluster e2e/lab/proxy
	$(SHELLCHECK) --shell bash cmd/kstar/completion/kstar.bash
	go mod tidy -diff

# apidiff exits with 0 whatever it finds, so any output is the failure.
apidiff: $(APIDIFF)
	for record in api/*/*.export; do \
		changes=$$($(APIDIFF) -incompatible $$record ./$$(basename $$record .export)) || exit; \
		[ -z "$$changes" ] || { printf '%s:\n%s\n' $$record "$$changes"; exit 1; }; \
	done

# Run this at a release, and commit what it writes.
record-release: RECORD = api/$(shell git rev-parse --short=7 HEAD)
record-release: $(APIDIFF)
	mkdir $(RECORD)
	cp api/builtins.txt api/flags.txt $(RECORD)
	for package in $$(cut -d: -f1 api/go.txt | uniq); do \
		GOFLAGS=-trimpath $(APIDIFF) -w $(RECORD)/$$package.export ./$$package || exit; \
	done

docs:
	go test ./internal/tools/reference -update
	go test ./cmd/kstar -run TestTheRecordedInterfaces -update

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(SHELLCHECK):
	micromamba create -q -y -p $(TOOLS)/shellcheck-$(SHELLCHECK_VERSION) -c conda-forge shellcheck=$(SHELLCHECK_VERSION)

$(NVIM):
	micromamba create -q -y -p $(TOOLS)/nvim-$(NVIM_VERSION) -c conda-forge nvim=$(NVIM_VERSION)
