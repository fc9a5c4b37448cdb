STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

.PHONY: build test race lint sdk e2e agentdojo bench release fuzz clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/cordon

test:
	go test ./...

# The packages with concurrency. The detector would sleep for a second as each child process ends.
CONCURRENT := adapter/... guard/... run contain/egress contain/egress/login contain/git/history contain/sandbox/... \
	contain/toolchain/registry contain/undo base/lru base/secretfile base/throttle eval/trace
race:
	GORACE=atexit_sleep_ms=0 go test -race -timeout 30m $(addprefix ./internal/,$(CONCURRENT))
	go test -race -run Concurrent ./internal/firewall/engine

# Vetting for each system also compiles its files, tests included.
lint:
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	go mod tidy -diff
	go vet -tags e2e ./...
	CGO_ENABLED=0 GOOS=linux go build ./...
	CGO_ENABLED=0 GOOS=darwin go vet ./...
	CGO_ENABLED=0 GOOS=windows go vet ./...
	go run $(STATICCHECK) -tags e2e ./...
	cd e2e/sdk && go mod tidy -diff && go vet ./... && go run $(STATICCHECK) ./...
	sh e2e/agentdojo/lint.sh

# The Python and TypeScript packages: built, installed outside the checkout, linted, type-checked and tested.
sdk: build
	CORDON_BIN=bin/cordon sh sdk/python/ci.sh
	CORDON_BIN=bin/cordon bash sdk/typescript/ci.sh

# The tests run programs that Go's test cache knows nothing of.
e2e:
	sh e2e/install-agents.sh
	sh e2e/install-postgres.sh
	sh e2e/install-packages.sh
	sh e2e/install-powershell.sh
	go test -tags e2e -count=1 -timeout 45m ./e2e/... ./internal/guard/store ./internal/firewall/powershell
	go -C e2e/sdk test -count=1 ./...

# The AgentDojo table of docs/reference/measurements.md. ARGS=--details adds each miss and interruption.
agentdojo: build
	sh e2e/agentdojo/run.sh bin/cordon $(ARGS)

# The speed table of docs/reference/measurements.md.
BENCH := go test -tags e2e -run '^$$' -timeout 30m
bench:
	$(BENCH) -bench Hook -benchtime 300x ./internal/cli
	$(BENCH) -bench 'ShellCall|Scan' -cpu 1 ./internal/firewall/engine
	$(BENCH) -bench LongSession -benchtime 1x ./internal/firewall/engine
	$(BENCH) -bench Download ./internal/contain/egress
	$(BENCH) -bench '^BenchmarkStart' ./internal/run
	$(BENCH) -bench 'FileWork|LargeStart' -benchtime 5x ./internal/run
	sh e2e/install-packages.sh
	$(BENCH) -bench PnpmInstall -benchtime 5x ./e2e/packages
	$(BENCH) -bench . ./internal/adapter/gateway
	$(BENCH) -bench Call ./internal/adapter/mcp
	$(BENCH) -bench MillionRecords -benchtime 3x ./internal/adapter/console
	$(BENCH) -bench Fleet -benchtime 10000x ./e2e

release:
	.ci/release $(VERSION)

# Go fuzzes one target at a time. A finding is saved in its package's testdata/fuzz.
FUZZTIME ?= 1m
FUZZ ?= .
fuzz:
	@failed=; for found in $$(grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's/func //' | grep -E '$(FUZZ)' | sort); do \
		echo "== $$found"; \
		go test -run '^$$' -fuzz "^$${found#*:}$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "$$(dirname "$${found%:*}")" || failed="$$failed $$found"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

clean:
	rm -rf bin dist
