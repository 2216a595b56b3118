.PHONY: bench-anomaly

bench-anomaly: ## time an anomaly model of five channels, from reading to record
	go test ./internal/pipelinetest -run '^$$' -bench Anomaly
