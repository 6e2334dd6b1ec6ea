"""Read a joblib file of plain values and numeric arrays without running anything from it.

`joblib.load` calls whatever the pickle names. Here the only three names that such a file needs
resolve to inert stand-ins, and arrays are cut straight from the file's bytes.
"""

import io
import math
import pickle
import re
from collections.abc import Callable
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np

_PLAIN_OPCODES = """
    PROTO FRAME STOP MARK MEMOIZE NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT
    SHORT_BINUNICODE BINUNICODE EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS
    EMPTY_TUPLE STACK_GLOBAL REDUCE NEWOBJ
"""
MOST_REPEATED = 32  # characters of repeated text, for each byte of the file


class _Array:
    """Stands in for joblib's array wrapper, and for the class that it mentions."""

    __slots__ = ()


class _Dtype:
    """Stands in for `numpy.dtype`. Only numeric types pass: object arrays nest another pickle."""

    __slots__ = ("code",)

    def __init__(self, code: str, *_flags: bool) -> None:
        if not re.fullmatch(r"f[248]|[iu][1248]|b1", code):
            raise pickle.UnpicklingError("it holds an array that is not numeric")
        self.code = code


_STAND_INS = {
    ("joblib.numpy_pickle", "NumpyArrayWrapper"): _Array,
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Dtype,
}


class _Reader(pickle._Unpickler):  # the pure-Python one, since the C one has no opcode table
    stack: list[Any]
    memo: dict[int, Any]
    read: Callable[[int], bytes]

    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)
        self._size = len(data)
        self._repeats_left = MOST_REPEATED * len(data)
        super().__init__(self._file)

    def load(self) -> Any:
        value = super().load()
        if self._file.read(1):
            raise pickle.UnpicklingError("it goes on past its end")
        return value

    def find_class(self, module: str, name: str) -> type:
        if (module, name) not in _STAND_INS:
            raise pickle.UnpicklingError(f"it refers to the code {f'{module}.{name}'[:80]!r}")
        return _STAND_INS[module, name]

    def _build(self) -> None:
        state, subject = self.stack.pop(), self.stack[-1]
        if isinstance(subject, _Dtype):
            subject.code = {"<": "<", ">": ">", "|": "|"}[state[1]] + subject.code
        elif isinstance(subject, _Array):
            self.stack[-1] = self._read_array(state)
        else:
            raise pickle.UnpicklingError("it holds an object that is not plain data")

    def _read_array(self, state: dict[str, Any]) -> np.ndarray:
        dtype, shape = np.dtype(state["dtype"].code), state["shape"]
        if len(shape) > 8 or not all(type(length) is int and length >= 0 for length in shape):
            raise pickle.UnpicklingError("an array has an impossible shape")
        if math.prod(filter(None, shape)) > self._size:  # even 10¹² empty lines take long to pass
            raise pickle.UnpicklingError("an array is larger than the file")
        if state.get("numpy_array_alignment_bytes") is not None:
            self._file.read(self._file.read(1)[0])
        data = self._file.read(math.prod(shape) * dtype.itemsize)
        array = np.frombuffer(data, dtype).reshape(shape, order=state["order"])
        return array.astype(dtype.newbyteorder("="), order="C")

    def _recall(self, index_bytes: int) -> None:
        value = self.memo[int.from_bytes(self.read(index_bytes), "little")]
        # Shared containers would let a few bytes stand for an endless structure.
        if not isinstance(value, str | type | _Dtype):
            raise pickle.UnpicklingError("it refers to one container twice")
        self._repeats_left -= len(value) if isinstance(value, str) else 0
        if self._repeats_left < 0:
            raise pickle.UnpicklingError("it repeats a long text too often")
        self.stack.append(value)

    def _flat_tuple(self, opcode: bytes) -> None:
        pickle._Unpickler.dispatch[opcode[0]](self)  # type: ignore[arg-type]
        # Hashing a deep tuple, as a dict's key, overflows the C stack.
        if any(isinstance(item, tuple) for item in self.stack[-1]):
            raise pickle.UnpicklingError("it holds a tuple within a tuple")

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **{
            code: pickle._Unpickler.dispatch[code]
            for code in (getattr(pickle, name)[0] for name in _PLAIN_OPCODES.split())
        },
        **{
            opcode[0]: methodcaller("_flat_tuple", opcode)
            for opcode in (pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)
        },
        pickle.BUILD[0]: _build,
        pickle.BINGET[0]: lambda self: self._recall(1),
        pickle.LONG_BINGET[0]: lambda self: self._recall(4),
    }


def load_plain(data: bytes) -> Any:
    """The value in an uncompressed joblib file. Raises UnpicklingError for anything else."""
    try:
        return _Reader(data).load()
    except pickle.UnpicklingError:
        raise
    except Exception as error:  # a broken pickle can fail in any way at all
        raise pickle.UnpicklingError("it is cut short, damaged or of another kind") from error
