"""A program written against a release keeps working."""

import re
from pathlib import Path

from tests.surface import surface

RELEASED = set((Path(__file__).parent / "released.txt").read_text("utf-8").splitlines())


def test_nothing_released_is_gone_and_nothing_released_needs_more():
    offered = surface()
    optional_now = {re.sub(r" takes ([^=]*)(=.*(?= at ))?", r" needs \1", line) for line in offered}
    assert sorted(RELEASED - offered - optional_now) == []
    newly_needed = (line for line in offered - RELEASED if " needs " in line)
    assert [line for line in newly_needed if line.split(" needs ")[0] in RELEASED] == []
