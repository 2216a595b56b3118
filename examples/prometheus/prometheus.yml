# Scrapes a fleet of agents. Each needs listen = "0.0.0.0:9477" in its settings,
# which shows its status page and metrics to the whole network.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: holdfast
    static_configs:
      - targets: [pump-1.local:9477, pump-2.local:9477]
