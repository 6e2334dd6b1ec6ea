"""A vector of float32 lanes for numba: 16 with AVX-512, else 8, which LLVM lowers to any CPU.

Vectors take `+ - * /`, with each other or with numbers. `load` and `store` address an array by
its flat index and check nothing: the caller answers for contiguity and bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8
CACHE_LINE = 16  # in floats
Vector: TypeAlias = Any

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType()


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + CACHE_LINE, np.float32)
    start = -spare.ctypes.data // 4 % CACHE_LINE
    return spare[start : start + size].reshape(shape)


def whole_vectors(count: int) -> int:
    """How many vectors hold `count` values."""
    return -(-count // LANES)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _VECTOR:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation from `emit(builder, *vectors)`. A number as argument fills all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return generate


def _lanewise(emit: Callable[..., Any], result: Any = _VECTOR) -> Any:
    generate = _generator(emit)
    typers = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        3: lambda _, a, b, c: (result(a, b, c), generate),
        4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
    }
    return intrinsic(typers[emit.__code__.co_argcount - 1])


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, vectors)


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for half in (half for half in (8, 4, 2, 1) if half < LANES):
            order = _INTEGERS([(lane + half) % LANES for lane in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, order))
        return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())

    return _lanewise(emit, types.float64)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


def _power_of_two(builder: Any, whole: Any) -> Any:
    biased = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS(127))
    return builder.bitcast(builder.shl(biased, _INTEGERS(23)), _FLOATS)


def _exponent(builder: Any, vector: Any) -> Any:
    biased = builder.lshr(builder.bitcast(vector, _INTEGERS), _INTEGERS(23))
    return builder.sitofp(builder.sub(biased, _INTEGERS(127)), _FLOATS)


splat = _lanewise(lambda code, a: a)
fma = _lanewise(lambda code, a, b, c: _call(code, "fmuladd", a, b, c))  # a * b + c
sqrt = _lanewise(lambda code, a: _call(code, "sqrt", a))
magnitude = _lanewise(lambda code, a: _call(code, "fabs", a))
nearest_whole = _lanewise(lambda code, a: _call(code, "rint", a))
# Both pass on a NaN in their first argument.
maximum = _lanewise(_larger)
minimum = _lanewise(lambda code, a, b: code.select(code.fcmp_ordered("<", b, a), b, a))
where_positive = _lanewise(
    lambda code, test, a, b: code.select(code.fcmp_ordered(">", test, _FLOATS(None)), a, b)
)
power_of_two = _lanewise(_power_of_two)  # of whole numbers from -126 to 127
exponent = _lanewise(_exponent)  # floor(log2(a)), for positive a
total = _across_lanes(lambda code, a, b: code.fadd(a, b))
largest = _across_lanes(_larger)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


def _holds_vectors(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_VECTOR(array, types.intp), generate) if _holds_vectors(array) else None


@intrinsic
def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, _VECTOR), generate) if _holds_vectors(array) else None


@intrinsic
def _broadcast(_: Any, array: Any, index: Any) -> Any:
    """`array[index]` in every lane of a 1-D array; line `index` of one that has a lane each."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        if array.ndim == 1:
            number = builder.load(builder.gep(data, [values[1]]))
            return _as_vector(context, builder, number, types.float32)
        lines = builder.bitcast(data, _FLOATS.as_pointer())
        return builder.load(builder.gep(lines, [values[1]]), align=4)

    return (_VECTOR(array, types.intp), generate) if _holds_vectors(array) else None


load: Any = _load
store: Any = _store
broadcast: Any = _broadcast


def _define_operator(instruction: str, *symbols: Any) -> None:
    generate = _generator(lambda code, a, b: getattr(code, instruction)(a, b))
    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda a, b: _VECTOR if _VECTOR in (a, b) else None)
        for pair in ((_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)):
            lower_builtin(symbol, *pair)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv, operator.itruediv)
