"""Every error that credband raises on purpose, and its warning."""

from collections.abc import Sequence


class CredbandError(Exception):
    """The root of every error that credband raises. Its message says what to do."""


class InputError(CredbandError, ValueError):
    """A table, row, recipe or argument cannot be used as it is.

    `loc` is the path to the offending value, such as `("rows", 3, "age")`.
    """

    def __init__(self, message: str, loc: Sequence[str | int] = ()) -> None:
        super().__init__(message)
        self.loc = tuple(loc)


class CredbandWarning(UserWarning):
    """A reason to trust a model less. Programs should read its `code`."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class ModelFileError(CredbandError):
    """A model file cannot be read or written."""


class ServiceError(CredbandError):
    """The service refused a request, or could not be reached (`status` is then None)."""

    def __init__(
        self, message: str, status: int | None = None, request_id: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.request_id = status, request_id
