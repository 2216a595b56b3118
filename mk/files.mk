.PHONY: bench-files
bench-files: ## time reading tables, for prediction and for training
	go test -run '^$$' -bench . -benchmem ./internal/feed ./train/dataset
