# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a sound model, a narrow one, a biased one, and one with too few outcomes to tell
    interval: 5m
    input_series:
      - { series: 'credband_outcomes_total{model="sound",version="1"}', values: 0+100x12 }
      - { series: 'credband_outcomes_covered_total{model="sound",version="1",level="0.95"}', values: 0+93x12 }
      - { series: 'credband_outcomes_rank_bucket{model="sound",version="1",le="0.5"}', values: 0+57x12 }
      - { series: 'credband_outcomes_total{model="narrow",version="1",instance="a"}', values: 0+10x12 }
      - { series: 'credband_outcomes_total{model="narrow",version="1",instance="b"}', values: 0+10x12 }
      - { series: 'credband_outcomes_covered_total{model="narrow",version="1",level="0.95",instance="a"}', values: 0+10x12 }
      - { series: 'credband_outcomes_covered_total{model="narrow",version="1",level="0.95",instance="b"}', values: 0+5x12 }
      - { series: 'credband_outcomes_rank_bucket{model="narrow",version="1",le="0.5"}', values: 0+10x12 }
      - { series: 'credband_outcomes_total{model="biased",version="1"}', values: 0+20x12 }
      - { series: 'credband_outcomes_covered_total{model="biased",version="1",level="0.95"}', values: 0+19x12 }
      - { series: 'credband_outcomes_rank_bucket{model="biased",version="1",le="0.5"}', values: 0+5x12 }
      - { series: 'credband_outcomes_total{model="few",version="1"}', values: 0 4x11 }
      - { series: 'credband_outcomes_covered_total{model="few",version="1",level="0.95"}', values: 0 3x11 }
      - { series: 'credband_outcomes_rank_bucket{model="few",version="1",le="0.5"}', values: 0 0x11 }
      - { series: 'credband_model_info{model="sound",version="1"}', values: 1x12 }
      - { series: 'credband_model_info{model="narrow",version="1"}', values: 1x12 }
      - { series: 'credband_model_info{model="biased",version="1"}', values: 1x12 }
      - { series: 'credband_model_info{model="few",version="1"}', values: 1x12 }
    alert_rule_test:
      - eval_time: 1h
        alertname: CredbandCoverageFalling
        exp_alerts:
          - exp_labels: { model: narrow, version: "1", severity: warning }
            exp_annotations: { summary: The 95% intervals of narrow held 75% of this week's outcomes. }
      - eval_time: 1h
        alertname: CredbandBiased
        exp_alerts:
          - exp_labels: { model: biased, version: "1", severity: warning }
            exp_annotations: { summary: "25% of this week's outcomes of biased lay below its median, where half should." }

  - name: a swap that mends a model, and one that spoils another, whose outcomes came before a scrape
    interval: 5m
    input_series:
      - { series: 'credband_outcomes_total{model="mended",version="1"}', values: 0 1000x12 }
      - { series: 'credband_outcomes_covered_total{model="mended",version="1",level="0.95"}', values: 0 500x12 }
      - { series: 'credband_model_info{model="mended",version="1"}', values: 1x5 stale }
      - { series: 'credband_outcomes_total{model="mended",version="2"}', values: _x6 0 100x6 }
      - { series: 'credband_outcomes_covered_total{model="mended",version="2",level="0.95"}', values: _x6 0 95x6 }
      - { series: 'credband_model_info{model="mended",version="2"}', values: _x6 1x7 }
      - { series: 'credband_outcomes_total{model="spoilt",version="1"}', values: 0 1000x12 }
      - { series: 'credband_outcomes_covered_total{model="spoilt",version="1",level="0.95"}', values: 0 950x12 }
      - { series: 'credband_model_info{model="spoilt",version="1"}', values: 1x5 stale }
      - { series: 'credband_outcomes_total{model="spoilt",version="2"}', values: _x6 40x7 }
      - { series: 'credband_outcomes_covered_total{model="spoilt",version="2",level="0.95"}', values: _x6 20x7 }
      - { series: 'credband_model_info{model="spoilt",version="2"}', values: _x6 1x7 }
    alert_rule_test:
      - eval_time: 25m
        alertname: CredbandCoverageFalling
        exp_alerts:
          - exp_labels: { model: mended, version: "1", severity: warning }
            exp_annotations: { summary: The 95% intervals of mended held 50% of this week's outcomes. }
      - eval_time: 1h
        alertname: CredbandCoverageFalling
        exp_alerts:
          - exp_labels: { model: spoilt, version: "2", severity: warning }
            exp_annotations: { summary: The 95% intervals of spoilt held 50% of this week's outcomes. }

  - name: outcomes that are more than a week old
    interval: 1d
    input_series:
      - { series: 'credband_outcomes_total{model="old",version="1"}', values: 1000x7 }
    promql_expr_test:
      - expr: version:credband_outcomes:increase7d + 0
        eval_time: 7d5m
        exp_samples: [{ labels: '{model="old",version="1"}', value: 0 }]

  - name: warnings that are usual, and warnings that are new
    interval: 5m
    input_series:
      - { series: 'credband_rows_total{model="usual"}', values: 0+100x600 }
      - { series: 'credband_warnings_total{model="usual",code="missing_value"}', values: 0+30x600 }
      - { series: 'credband_rows_total{model="drifting"}', values: 0+100x600 }
      - { series: 'credband_warnings_total{model="drifting",code="out_of_range"}', values: 0x549 0+50x50 }
    alert_rule_test:
      - { eval_time: 2h, alertname: CredbandWarningsRising, exp_alerts: [] }
      - { eval_time: 24h30m, alertname: CredbandWarningsRising, exp_alerts: [] }
      - eval_time: 49h
        alertname: CredbandWarningsRising
        exp_alerts:
          - exp_labels: { model: drifting, severity: warning }
            exp_annotations: { summary: "The rows sent to drifting get 0.50 warnings each, far more than is usual." }

  - name: a file that stays broken, and one that was only half copied
    interval: 5m
    input_series:
      - { series: 'credband_model_broken{model="broken"}', values: 0 1 1 1 }
      - { series: 'credband_model_broken{model="copied"}', values: 0 0 0 1 }
    alert_rule_test:
      - eval_time: 15m
        alertname: CredbandModelBroken
        exp_alerts:
          - exp_labels: { model: broken, severity: critical }
            exp_annotations: { summary: The file of broken cannot be loaded. GET /models says why. }

  - name: a service that answers, then refuses the scrape, and then is gone from DNS
    interval: 5m
    input_series:
      - { series: 'up{job="credband",instance="a:8000"}', values: 1 1 0 0 stale }
    alert_rule_test:
      - { eval_time: 5m, alertname: CredbandDown, exp_alerts: [] }
      - eval_time: 15m
        alertname: CredbandDown
        exp_alerts:
          - exp_labels: { job: credband, instance: "a:8000", severity: critical }
            exp_annotations: { summary: "Prometheus cannot read the metrics of a:8000, so the other alerts are blind to it." }
      - eval_time: 30m
        alertname: CredbandDown
        exp_alerts:
          - exp_labels: { job: credband, severity: critical }
            exp_annotations: { summary: "Prometheus cannot read the metrics of any service, so the other alerts are blind to it." }
