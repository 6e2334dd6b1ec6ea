global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: credband
    authorization: { credentials_file: /tmp/credband-key } # `start` writes it
    dns_sd_configs:
      - { names: [credband, replica], type: A, port: 8000 }
