# HOLDFAST_PYTHON needs pandas. GNU time measures memory.
HOLDFAST_PYTHON ?= python3

.PHONY: bench-files bench-files-pandas
bench-files: ## time reading tables, for prediction and for training
	go test -run '^$$' -bench . -benchmem ./internal/feed ./train/dataset

bench-files-pandas: ## time loading wide, long and nested files beside pandas
	go build -o bin/ ./bench/files/load
	$(HOLDFAST_PYTHON) -B bench/files/compare.py bin/load build/files
