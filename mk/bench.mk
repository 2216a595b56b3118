# Holdfast beside its peers. These need HOLDFAST_DATA, a C compiler, and
# HOLDFAST_PYTHON with onnxruntime and torch.
PEERS = CGO_ENABLED=1 go run -C bench/peers .

.PHONY: bench bench-arm

bench: ## time inference, start-up and training beside ONNX Runtime, onnx-go and PyTorch
	$(PEERS) inference others footprint training

bench-arm: ## count arm64 instructions beside ONNX Runtime's (ORT_ARM64=its library; needs qemu-user and aarch64-linux-gnu-gcc)
	$(PEERS) instructions
