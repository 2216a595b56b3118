# `make help` lists the targets. Those of one area stand in mk/.
export CGO_ENABLED = 0
GO_BUILD = go build -trimpath -ldflags '-s -w'
MODULES = $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path './build/*'))

.PHONY: build demo test test-portable test-arm cross lint kernels help

build: ## build both programs into bin/
	$(GO_BUILD) -o bin/ ./cmd/...

demo: ## label, train, export and stream a shifting material, with no download
	$(GO_BUILD) -o bin/ ./cmd/holdfast
	bin/holdfast demo

test: ## run the tests; those that need data or other programs skip without them
	go test -trimpath ./...

test-portable: ## test the plain Go kernels as a build without assembly uses them
	go test -trimpath -tags purego -short ./internal/kernel ./internal/engine

# $(call emulated,GOARCH,GOARM,QEMU,CPU,KERNELS)
emulated = GOARCH=$(1) GOARM=$(2) HOLDFAST_EXPECT_KERNELS=$(5) \
	go test -trimpath -short -exec 'qemu-$(3) -cpu $(4)' ./internal/kernel ./internal/engine ./runtime

test-arm: ## test the kernels and the runtime on five emulated processors (needs qemu-user)
	$(call emulated,arm64,,aarch64,cortex-a53,neon)
	$(call emulated,arm64,,aarch64,cortex-a72,neon)
	$(call emulated,arm64,,aarch64,cortex-a76,neon-dot)
	$(call emulated,arm,6,arm,cortex-a7,neon32)
	$(call emulated,arm,6,arm,arm1176,go)

cross: ## build both programs into bin/arm64, bin/armv7 and bin/armv6
	GOOS=linux GOARCH=arm64 $(GO_BUILD) -o bin/arm64/ ./cmd/...
	GOOS=linux GOARCH=arm GOARM=7 $(GO_BUILD) -o bin/armv7/ ./cmd/...
	GOOS=linux GOARCH=arm GOARM=6 $(GO_BUILD) -o bin/armv6/ ./cmd/...

# The peers' bindings use cgo.
lint: ## run go vet and golangci-lint on every module
	for module in $(MODULES); do \
		(cd $$module && export CGO_ENABLED=$$([ $$module = . ] && echo 0 || echo 1) GOFLAGS="$$GOFLAGS -trimpath" && \
		go vet ./... && golangci-lint run --allow-serial-runners ./...) || exit 1; \
	done

kernels: ## regenerate the assembly (needs llvm-mc)
	go run -C tools/kernelgen . ../../internal/kernel

help: ## list the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 26

include mk/*.mk
