groups:
  - name: holdfast-devices
    rules:
      - alert: HoldfastAgentDown
        expr: up{job="holdfast"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: HoldfastAgentRestarting
        expr: resets(holdfast_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} keeps restarting; see journalctl -u holdfast"
      - alert: HoldfastSourceDown
        expr: holdfast_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gets nothing from source {{ $labels.source }}"
      - alert: HoldfastReadingsLost
        expr: holdfast_source_losses_total > 0 unless holdfast_source_losses_total == holdfast_source_losses_total offset 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} may have missed readings of source {{ $labels.source }}; see its log"
      - alert: HoldfastSinkDown
        expr: holdfast_sink_up == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is spooling the records for {{ $labels.sink }}"
      - alert: HoldfastRecordsDropped
        expr: increase(holdfast_sink_dropped_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is losing records: its spool or disk is full"
      - alert: HoldfastStateUnwritable
        expr: holdfast_state_ok == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its state: its card is full or failing"

  - name: holdfast-models
    rules:
      - alert: HoldfastShift
        expr: holdfast_shift > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The readings of {{ $labels.model }} on {{ $labels.instance }} have left the training data"
      - alert: HoldfastFleetShift
        expr: avg by (model) (holdfast_shift > bool 0) > 0.5 and count by (model) (holdfast_shift) >= 3
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "Most devices that run {{ $labels.model }} see a shift: retrain it"
      - alert: HoldfastSensorFaults
        expr: |
          sum by (instance, model) (rate(holdfast_records_total{status="fault"}[15m]))
            / sum by (instance, model) (rate(holdfast_records_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the readings of {{ $labels.model }} on {{ $labels.instance }} are faulty"

  - name: holdfast-updates
    rules:
      - alert: HoldfastUpdateRolledBack
        expr: holdfast_update_rolled_back > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} rolled back an update of {{ $labels.model }}; see holdfast firmware status"
      - alert: HoldfastUpdateHeld
        expr: holdfast_update_held > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds an update of {{ $labels.model }} in shadow; see holdfast firmware status"
      - alert: HoldfastUpdateRefused
        expr: increase(holdfast_updates_refused_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused an update; see journalctl -u holdfast"
      - alert: HoldfastDeviceBehind
        expr: holdfast_model_version < on (model) group_left max by (model) (holdfast_model_version)
        for: 3d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has run an older {{ $labels.model }} than other devices for three days"
