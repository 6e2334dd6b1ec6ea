# docs/runbook.md says what to do about each. Outcomes are costly and few, so their window is a week.
groups:
  - name: credband
    rules:
      - record: model:credband_outcomes:increase7d
        expr: sum by (model) (increase(credband_outcomes_total[7d]))

      - record: model:credband_outcomes_covered_95:ratio7d
        expr: >
          sum by (model) (increase(credband_outcomes_covered_total{level="0.95"}[7d]))
          / (model:credband_outcomes:increase7d > 0)

      - record: model:credband_outcomes_below_median:ratio7d
        expr: >
          sum by (model) (increase(credband_outcomes_rank_bucket{le="0.5"}[7d]))
          / (model:credband_outcomes:increase7d > 0)

      - record: model:credband_warnings_per_row:ratio1h
        expr: >
          sum by (model) (increase(credband_warnings_total[1h]))
          / (sum by (model) (increase(credband_rows_total[1h])) >= 50)

      # The next two need a fault that is material, and three standard errors beyond chance.
      - alert: CredbandCoverageFalling
        expr: >
          model:credband_outcomes_covered_95:ratio7d < 0.9
          and model:credband_outcomes_covered_95:ratio7d
            < 0.95 - 3 * sqrt(0.95 * 0.05 / (model:credband_outcomes:increase7d >= 20))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The 95% intervals of {{ $labels.model }} held {{ $value | humanizePercentage }} of this week's outcomes.

      - alert: CredbandBiased
        expr: >
          model:credband_outcomes_below_median:ratio7d
          and abs(model:credband_outcomes_below_median:ratio7d - 0.5)
            > clamp_min(3 * sqrt(0.25 / model:credband_outcomes:increase7d), 0.15)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of this week's outcomes of {{ $labels.model }} lay below its median, where half should."

      - alert: CredbandWarningsRising
        expr: >
          model:credband_warnings_per_row:ratio1h > 0.1
          unless model:credband_warnings_per_row:ratio1h
            <= 2 * avg_over_time(model:credband_warnings_per_row:ratio1h[7d] offset 1d)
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
