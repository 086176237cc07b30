# ARGS go to the command of a target: make demo ARGS=-keep

.PHONY: build test demo chaos bench lint servers

build:
	go build $(ARGS) ./cmd/headpond

test: servers
	HEADPOND_TEST_REQUIRE=1 go test $(ARGS) ./...

demo: servers
	@go run ./bench/demo $(ARGS)

chaos: servers
	@go run ./bench/chaos $(ARGS)

bench: servers
	HEADPOND_TEST_REQUIRE=1 go test -run '^$$' -bench . -timeout 2h $(ARGS) ./bench

lint:
	golangci-lint run $(ARGS)

# Installs MySQL and Redis unless they are there.
servers:
	@scripts/servers
