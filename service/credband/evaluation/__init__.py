"""How well a model does on measured rows: its scores, their warnings, and its calibration."""
