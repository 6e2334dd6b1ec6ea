"""How a long job reports to whoever waits for it."""


class Progress:
    """Hears nothing. Subclass it to show a job's course. It runs in the caller's thread."""

    def note(self, text: str) -> None:
        """Something that the user should know about the table or the run."""

    def update(self, stage: str, fraction: float | None) -> None:
        """The share of the whole job that is done, or None while kernels compile."""
