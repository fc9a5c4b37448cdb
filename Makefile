STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

.PHONY: build test lint e2e bench fuzz clean

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/cordon

test:
	go test ./...

# Vetting for each system also compiles its files, tests included.
lint:
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	go mod tidy -diff
	go vet -tags e2e ./...
	CGO_ENABLED=0 GOOS=linux go build ./...
	CGO_ENABLED=0 GOOS=darwin go vet ./...
	CGO_ENABLED=0 GOOS=windows go vet ./...
	go run $(STATICCHECK) -tags e2e ./...

# The tests run programs that Go's test cache knows nothing of.
e2e:
	sh e2e/install-agents.sh
	sh e2e/install-postgres.sh
	go test -tags e2e -count=1 -timeout 30m ./e2e/... ./internal/store

bench:
	go test -run '^$$' -bench . -benchmem ./...

# Go fuzzes one target at a time. A finding is saved in its package's testdata/fuzz.
FUZZTIME ?= 1m
FUZZ ?= .
fuzz:
	@failed=; for found in $$(grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's/func //' | grep -E '$(FUZZ)' | sort); do \
		echo "== $$found"; \
		go test -run '^$$' -fuzz "^$${found#*:}$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "$$(dirname "$${found%:*}")" || failed="$$failed $$found"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }

clean:
	rm -rf bin
