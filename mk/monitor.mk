# The monitor: its promises checked through the commands, and its benchmarks.
# MONITOR_PYTHON needs numpy, pandas and scipy, and river for bench-monitor.
MONITOR_PYTHON ?= python3
MONITOR_SETS ?= $(SETS)/digits
MONITOR_RUN = HOLDFAST=bin/holdfast $(MONITOR_PYTHON) -B

.PHONY: monitor-command monitor-check monitor-check-contrast bench-monitor

# The scripts reuse the models that they find, so each run starts with none.
monitor-command:
	go build -o bin/ ./cmd/holdfast
	rm -rf build/monitor

monitor-check: monitor-command ## check false alarms, intervals and recalibration (needs HOLDFAST_DATA)
	$(MONITOR_RUN) bench/monitor/accept.py build/monitor stationary
	$(MONITOR_RUN) bench/monitor/accept.py build/monitor turbine

monitor-check-contrast: monitor-command ## check the alarm on the sets that mechanics-sets wrote
	$(MONITOR_RUN) bench/monitor/accept.py build/monitor contrast $(MONITOR_SETS)

bench-monitor: monitor-command ## time the monitor, and compare its delay with river's (needs HOLDFAST_DATA)
	go test ./runtime/monitor ./export/calibrate -run '^$$' -bench .
	$(MONITOR_RUN) bench/monitor/compare.py build/monitor
