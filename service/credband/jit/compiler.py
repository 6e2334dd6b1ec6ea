"""How our functions become machine code, and how that code is cached on disk."""

import atexit
import gc
import hashlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from joblib import cpu_count
from numba import njit, types
from numba.core import event
from numba.extending import overload, overload_method, register_jitable

from credband.jit.pipeline import inner_pipeline

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},  # the full set would remove `isfinite`
    "error_model": "numpy",
    "_nrt": False,  # kernels never allocate, so they need not count references
}
# Left open, `forceinline` is inherited, and a function compiles anew for each kind of caller.
INNER = OPTIONS | {
    "pipeline_class": inner_pipeline(),
    "no_cfunc_wrapper": True,
    "forceinline": False,
}
COMPILING = "Compiling credband's kernels for this CPU. Later runs will skip this wait."
HELPER = "credband.model.warm_cache"
PACKAGE = Path(__file__).parents[1]
# Every file with compiled code, and every file that those import: a test checks the list.
KERNEL_SOURCES = (
    "jit",
    "predictive",
    "inference",
    *(f"targets/{name}.py" for name in ("densities", "sums")),
    *(f"families/network/{name}.py" for name in ("density", "layers", "layout", "noise")),
    *(f"families/network/{name}.py" for name in ("posterior", "prior", "warm_start")),
    *(f"families/gp/{name}.py" for name in ("covariance", "kriging", "neighbours")),
    *(f"families/gp/{name}.py" for name in ("marginal", "noise", "paths", "posterior")),
    "families/linear/gibbs.py",
    "features/inputs.py",
    "features/novelty.py",
    *(f"{name}.py" for name in ("errors", "observations", "recipe", "schemas")),
)


def kernel_sources(package: Path = PACKAGE) -> list[Path]:
    found = (path for pattern in KERNEL_SOURCES for path in package.glob(pattern))
    return sorted(file for path in found for file in (path, *path.rglob("*.py")) if file.is_file())


def digest(package: Path = PACKAGE) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, kernel_sources(package)))).hexdigest()[:10]


# numba's cache misses edits to a callee in another file, so cache names carry all the sources.
_DIGEST = digest()


class _FirstWait(event.Listener):
    """Explains the wait for kernels that are not on disk yet, and shortens it."""

    def __init__(self) -> None:
        self.begun = False
        self.collecting: list[bool] = []

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        self.collecting.append(gc.isenabled())
        if dispatcher.py_func.__qualname__.endswith(_DIGEST):
            gc.disable()  # the compiler's many small objects would keep the collector busy
            if not self.begun:
                self.begun = True
                # As a warning, since Python shows those with no set-up.
                logging.getLogger(__name__).warning(COMPILING)
                if dispatcher.stats.cache_path and cpu_count() > 1:
                    _start_helper()

    def on_end(self, ended: event.Event) -> None:
        if self.collecting.pop():
            gc.enable()


def _start_helper() -> None:
    """numba compiles on one core. On another, a second process caches what is needed later."""
    job = "train" if "credband.training" in sys.modules else "predict"
    command, nowhere = [sys.executable, "-P", "-m", HELPER, job], subprocess.DEVNULL
    alone = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}  # so that it starts no helper of its own
    with suppress(OSError):
        helper = subprocess.Popen(command, env=alone, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        threading.Thread(target=helper.wait, daemon=True).start()
        atexit.register(helper.kill)


class _CompilerClock(event.Listener, threading.local):
    """The seconds that each thread has spent compiling, loading kernels, or waiting to."""

    def __init__(self) -> None:
        self.seconds, self.depth = 0.0, 0

    def on_start(self, started: event.Event) -> None:
        self.seconds -= 0.0 if self.depth else time.perf_counter()
        self.depth += 1

    def on_end(self, ended: event.Event) -> None:
        self.depth -= 1
        self.seconds += 0.0 if self.depth else time.perf_counter()


def working_time() -> float:
    """In seconds, by a clock that stands still while this thread waits for kernels."""
    return time.perf_counter() - _COMPILER_CLOCK.seconds


_COMPILER_CLOCK = _CompilerClock()
event.register("numba:compiler_lock", _COMPILER_CLOCK)
FIRST_WAIT = _FirstWait()
event.register("numba:compile", FIRST_WAIT)


def kernel(function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk.

    To other kernels it is an `inner` function. If they shared Python's compiled form, their
    rounding would depend on which of them was loaded first.
    """
    function.__qualname__ += f"_{_DIGEST}"
    compiled = njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in each process instead
        compiled.enable_caching()

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(*arguments)

    overload(call, jit_options=INNER, strict=False)(wraps(function)(lambda *_: function))
    vars(call)["compiled"] = compiled
    return cast(F, call)


def inner(function: F) -> F:
    """Compile into the kernels that call it. Called from Python, it stays plain Python."""
    return cast(F, register_jitable(**INNER)(function))


def inline(function: F) -> F:
    """Like `inner`, for a few lines that must melt into their caller."""
    return cast(F, register_jitable(**INNER | {"forceinline": True})(function))


_METHODS: dict[str, dict[type, Callable[..., Any]]] = {}


def compiled_methods(*names: str) -> Callable[[C], C]:
    """Make these methods of a named tuple kernels, callable from Python and from other kernels.

    A jitclass, or a function passed as an argument, would defeat the disk cache. numba attaches
    methods to all named tuples at once, so no other may have a field with one of these names.
    """

    def attach(owner: type, name: str) -> None:
        function, first = getattr(owner, name), name not in _METHODS
        _METHODS.setdefault(name, {})[owner] = function

        @wraps(function)
        def choose(self: Any, *arguments: Any) -> Any:
            return _METHODS[name].get(self.instance_class)

        if first:
            overload_method(types.BaseNamedTuple, name, jit_options=INNER, strict=False)(choose)
        setattr(owner, name, kernel(function))

    def decorate(owner: C) -> C:
        for name in names:
            attach(owner, name)
        return owner

    return decorate


# numba's versions of these two NumPy one-liners allocate or call BLAS.
@inline
def copy(source: np.ndarray, destination: np.ndarray) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


@inline
def dot(a: np.ndarray, b: np.ndarray) -> float:
    summed = 0.0
    for i in range(len(a)):
        summed += a[i] * b[i]
    return summed


@inline
def squared(x: float) -> float:
    """`x ** 2` would take a third of a second to compile."""
    return x * x


def typed(record: Any, fields: dict[str, Any]) -> Any:
    """A named tuple whose fields have exactly their declared types, so no kernel compiles anew."""
    return record(*(kind(fields[name]) for name, kind in record.__annotations__.items()))
