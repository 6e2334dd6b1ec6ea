# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a sound model, a narrow one, a biased one, and one with too few outcomes to tell
    interval: 5m
    input_series:
      - { series: 'credband_outcomes_total{model="sound"}', values: 0+100x12 }
      - { series: 'credband_outcomes_covered_total{model="sound",level="0.95"}', values: 0+93x12 }
      - { series: 'credband_outcomes_rank_bucket{model="sound",le="0.5"}', values: 0+57x12 }
      - { series: 'credband_outcomes_total{model="narrow",instance="a"}', values: 0+10x12 }
      - { series: 'credband_outcomes_total{model="narrow",instance="b"}', values: 0+10x12 }
      - { series: 'credband_outcomes_covered_total{model="narrow",level="0.95",instance="a"}', values: 0+10x12 }
      - { series: 'credband_outcomes_covered_total{model="narrow",level="0.95",instance="b"}', values: 0+5x12 }
      - { series: 'credband_outcomes_rank_bucket{model="narrow",le="0.5"}', values: 0+10x12 }
      - { series: 'credband_outcomes_total{model="biased"}', values: 0+20x12 }
      - { series: 'credband_outcomes_covered_total{model="biased",level="0.95"}', values: 0+19x12 }
      - { series: 'credband_outcomes_rank_bucket{model="biased",le="0.5"}', values: 0+5x12 }
      - { series: 'credband_outcomes_total{model="few"}', values: 0 4x11 }
      - { series: 'credband_outcomes_covered_total{model="few",level="0.95"}', values: 0 3x11 }
      - { series: 'credband_outcomes_rank_bucket{model="few",le="0.5"}', values: 0 0x11 }
    alert_rule_test:
      - eval_time: 1h
        alertname: CredbandCoverageFalling
        exp_alerts:
          - exp_labels: { model: narrow, severity: warning }
            exp_annotations: { summary: The 95% intervals of narrow held 75% of this week's outcomes. }
      - eval_time: 1h
        alertname: CredbandBiased
        exp_alerts:
          - exp_labels: { model: biased, severity: warning }
            exp_annotations: { summary: "25% of this week's outcomes of biased lay below its median, where half should." }

  - name: warnings that are usual, and warnings that are new
    interval: 5m
    input_series:
      - { series: 'credband_rows_total{model="usual"}', values: 0+100x600 }
      - { series: 'credband_warnings_total{model="usual",code="missing_value"}', values: 0+30x600 }
      - { series: 'credband_rows_total{model="drifting"}', values: 0+100x600 }
      - { series: 'credband_warnings_total{model="drifting",code="out_of_range"}', values: 0x549 0+50x50 }
    alert_rule_test:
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
