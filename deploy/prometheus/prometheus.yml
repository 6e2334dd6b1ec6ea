global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: credband
    # With an API key, mount it as a file and add:  authorization: { credentials_file: /run/key }
    dns_sd_configs:
      - { names: [credband, replica], type: A, port: 8000 }
