# docs/runbook.md says what to do about each. Outcomes are costly and few, so their window is a week.
groups:
  - name: credband
    rules:
      # increase() misses what a series held at its first scrape, so that is added for a new one.
      - record: version:credband_outcomes:increase7d
        expr: >
          sum by (model, version) (
            increase(credband_outcomes_total[7d])
              + min_over_time(credband_outcomes_total[7d])
              unless last_over_time(credband_outcomes_total[7d] offset 7d)
            or increase(credband_outcomes_total[7d])
          )

      - record: version:credband_outcomes_covered_95:increase7d
        expr: >
          sum by (model, version) (
            increase(credband_outcomes_covered_total{level="0.95"}[7d])
              + min_over_time(credband_outcomes_covered_total{level="0.95"}[7d])
              unless last_over_time(credband_outcomes_covered_total{level="0.95"}[7d] offset 7d)
            or increase(credband_outcomes_covered_total{level="0.95"}[7d])
          )

      - record: version:credband_outcomes_below_median:increase7d
        expr: >
          sum by (model, version) (
            increase(credband_outcomes_rank_bucket{le="0.5"}[7d])
              + min_over_time(credband_outcomes_rank_bucket{le="0.5"}[7d])
              unless last_over_time(credband_outcomes_rank_bucket{le="0.5"}[7d] offset 7d)
            or increase(credband_outcomes_rank_bucket{le="0.5"}[7d])
          )

      # Each version is judged on its own outcomes, for as long as it is served.
      - record: version:credband_outcomes_covered_95:ratio7d
        expr: >
          version:credband_outcomes_covered_95:increase7d / (version:credband_outcomes:increase7d > 0)
          and on (model, version) credband_model_info

      - record: version:credband_outcomes_below_median:ratio7d
        expr: >
          version:credband_outcomes_below_median:increase7d / (version:credband_outcomes:increase7d > 0)
          and on (model, version) credband_model_info

      - record: model:credband_warnings_per_row:ratio1h
        expr: >
          sum by (model) (increase(credband_warnings_total[1h]))
          / (sum by (model) (increase(credband_rows_total[1h])) >= 50)

      # The next two need a fault that is material, and three standard errors beyond chance.
      - alert: CredbandCoverageFalling
        expr: >
          version:credband_outcomes_covered_95:ratio7d < 0.9
          and version:credband_outcomes_covered_95:ratio7d
            < 0.95 - 3 * sqrt(0.95 * 0.05 / (version:credband_outcomes:increase7d >= 20))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The 95% intervals of {{ $labels.model }} held {{ $value | humanizePercentage }} of this week's outcomes.

      - alert: CredbandBiased
        expr: >
          version:credband_outcomes_below_median:ratio7d
          and abs(version:credband_outcomes_below_median:ratio7d - 0.5)
            > clamp_min(3 * sqrt(0.25 / version:credband_outcomes:increase7d), 0.15)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of this week's outcomes of {{ $labels.model }} lay below its median, where half should."

      # With no earlier week to compare with, as on the first day, nothing is rising.
      - alert: CredbandWarningsRising
        expr: >
          model:credband_warnings_per_row:ratio1h > 0.1
          and model:credband_warnings_per_row:ratio1h
            > 2 * sum by (model) (increase(credband_warnings_total[7d] offset 1d))
            / (sum by (model) (increase(credband_rows_total[7d] offset 1d)) >= 50)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The rows sent to {{ $labels.model }} get {{ $value | printf "%.2f" }} warnings each, far more than is usual.

      - alert: CredbandModelBroken
        expr: max by (model) (credband_model_broken) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The file of {{ $labels.model }} cannot be loaded. GET /models says why.

      # A container that stops also leaves DNS, and then there is no target to be down.
      - alert: CredbandDown
        expr: up{job="credband"} == 0 or absent(up{job="credband"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot read the metrics of {{ or $labels.instance "any service" }}, so the other alerts are blind to it.
