from tests.cli.conftest import charts, run

__all__ = ["charts", "run"]
