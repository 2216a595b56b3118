# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - interval: 5m
    input_series:
      - {series: 'holdfast_shift{instance="a", model="m"}', values: 1x30}
      - {series: 'holdfast_shift{instance="b", model="m"}', values: 0x5 4x25}
      - {series: 'holdfast_shift{instance="c", model="m"}', values: 0x30}
      - {series: 'holdfast_records_total{instance="a", model="m", status="ok"}', values: 0+70x30}
      - {series: 'holdfast_records_total{instance="a", model="m", status="fault"}', values: 0+30x30}
      - {series: 'holdfast_records_total{instance="b", model="m", status="ok"}', values: 0+99x30}
      - {series: 'holdfast_records_total{instance="b", model="m", status="fault"}', values: 0+1x30}
      - {series: 'holdfast_model_version{instance="a", model="m"}', values: 2x900}
      - {series: 'holdfast_model_version{instance="b", model="m"}', values: 1x900}
    alert_rule_test:
      - {eval_time: 70m, alertname: HoldfastFleetShift}
      - eval_time: 2h
        alertname: HoldfastFleetShift
        exp_alerts:
          - exp_labels: {model: m, severity: critical}
            exp_annotations: {summary: "Most devices that run m see a shift: retrain it"}
      - eval_time: 1h
        alertname: HoldfastSensorFaults
        exp_alerts:
          - exp_labels: {instance: a, model: m, severity: warning}
            exp_annotations: {summary: Over a tenth of the readings of m on a are faulty}
      - {eval_time: 2d, alertname: HoldfastDeviceBehind}
      - eval_time: 73h
        alertname: HoldfastDeviceBehind
        exp_alerts:
          - exp_labels: {instance: b, model: m, severity: warning}
            exp_annotations: {summary: b has run an older m than other devices for three days}
