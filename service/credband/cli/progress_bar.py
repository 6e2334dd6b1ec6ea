"""Training's progress on standard error: a bar in a terminal, a line a stage in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress

from credband.cli import terminal
from credband.progress import Progress


class _Bar(Progress):
    def __init__(self, display: rich.progress.Progress) -> None:
        self._display = display
        self._task = display.add_task("Starting", total=None)
        self._stage = ""
        self._measured = False

    def note(self, text: str) -> None:
        terminal.tell(text)

    def update(self, stage: str, fraction: float | None) -> None:
        if self._display.disable and stage != self._stage:
            terminal.tell(f"{stage}...")
        if (fraction is not None) != self._measured:
            # A new task starts a new clock, so compiling does not count towards the time left.
            self._display.remove_task(self._task)
            self._task = self._display.add_task("", total=None if fraction is None else 1)
        self._stage, self._measured = stage, fraction is not None
        self._display.update(self._task, description=terminal.printable(stage), completed=fraction)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    display = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(compact=True),
        console=terminal.messages,
        transient=True,
        redirect_stdout=False,
        disable=not terminal.messages.is_terminal,
    )
    with display:
        yield _Bar(display)
