STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

.PHONY: build test lint e2e bench clean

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
	go test -tags e2e -count=1 -timeout 30m ./e2e/...

bench:
	go test -run '^$$' -bench . -benchmem ./...

clean:
	rm -rf bin
