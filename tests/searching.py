"""Hypothesis, seeded and quick. CREDBAND_EXAMPLES=20000 tries that many, from a new seed."""

import os

from hypothesis import HealthCheck, settings

LONGER = int(os.environ.get("CREDBAND_EXAMPLES", 0))


def search(examples):
    return settings(
        max_examples=LONGER or examples,
        derandomize=not LONGER,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
