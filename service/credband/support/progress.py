"""How a long job reports to whoever waits for it."""

import re
import sys
import time
from collections.abc import Callable
from typing import Self

Report = Callable[[float], None]
"""It hears the share of some work that is done."""

BAR_WIDTH = 24
SETTLED = 0.02  # of the job; before that, the time left would be a wild guess


class Progress:
    """Hears nothing. Its methods are called in the caller's thread."""

    def note(self, text: str) -> None:
        """Something that the user should know about the table or the run."""

    def update(self, stage: str, fraction: float | None) -> None:
        """The share of the whole job that is done, or None while kernels compile."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *fault: object) -> None:
        pass


class ShownProgress(Progress):
    """On standard error: one line that redraws itself for a person, or a line a stage for a log."""

    def __init__(self) -> None:
        self._live, self._stage, self._line = watched(), "", ""
        self._first: tuple[float, float] | None = None

    def note(self, text: str) -> None:
        self._draw("")
        print(printable(text), file=sys.stderr, flush=True)

    def update(self, stage: str, fraction: float | None) -> None:
        if self._live:
            self._draw(f"{stage}..." if fraction is None else f"{stage} {self._bar(fraction)}")
        elif stage != self._stage:
            self.note(f"{stage}...")
        self._stage = stage

    def __exit__(self, *fault: object) -> None:
        self._draw("")

    def _bar(self, fraction: float) -> str:
        now = time.monotonic()
        since, start = self._first = self._first or (now, fraction)  # leaves compiling out
        bar = f"{'█' * int(BAR_WIDTH * fraction):░<{BAR_WIDTH}} {fraction:4.0%}"
        if fraction - start < SETTLED:
            return bar
        minutes, seconds = divmod(round((now - since) * (1 - fraction) / (fraction - start)), 60)
        return f"{bar}, {minutes}:{seconds:02} left"

    def _draw(self, line: str) -> None:
        """Only spaces and a carriage return, which every terminal and notebook understands."""
        if line != self._line:
            print(line.ljust(len(self._line)), end="\r", file=sys.stderr, flush=True)
            self._line = line


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


def watched() -> bool:
    return in_notebook() or bool(sys.stderr and sys.stderr.isatty())


def choose_progress(wish: bool | Progress | None) -> Progress:
    if isinstance(wish, Progress):
        return wish
    return ShownProgress() if (watched() if wish is None else wish) else Progress()


_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def digits(value: float, count: int = 3) -> str:
    """With this many significant digits, and 16,300 not spelled 1.63e+04."""
    return f"{float(f'{value:.{count}g}'):,.12g}"


def within(report: Report, start: float, end: float) -> Report:
    """For a stage that takes the work from one share to another."""
    return lambda done: report(start + (end - start) * done)
