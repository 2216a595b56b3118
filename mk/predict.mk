# HOLDFAST_PYTHON needs pandas, onnx and onnxruntime. GNU time measures memory.
HOLDFAST_PYTHON ?= python3

.PHONY: bench-predict

bench-predict: ## time predict on a million rows beside pandas with ONNX Runtime
	go build -o bin/ ./cmd/holdfast
	ORT_DISABLE_TELEMETRY=1 $(HOLDFAST_PYTHON) -B bench/predict/compare.py bin/holdfast build/predict
