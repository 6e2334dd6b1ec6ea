"""numba's compiler, less the work that inner functions do not need.

numba optimises each of them and makes machine code of it, and then does both again in every
caller. Here an inner function stays a fragment of LLVM's IR, and only a kernel is finished.
"""

from inspect import signature
from pkgutil import resolve_name
from typing import Any

# The internals of `numba.core` that this relies on, with the parameters of those that it calls.
INTERNALS = {
    "base:BaseContext.insert_user_function": ["self", "func", "fndesc", "libs"],
    "codegen:JITCodeLibrary": ["codegen", "name"],
    "codegen:JITCodeLibrary._finalize_final_module": ["self"],
    "codegen:JITCodeLibrary._finalized": None,
    "codegen:JITCodeLibrary._optimize_final_module": ["self"],
    "compiler:CompileResult._replace": None,
    "compiler:CompileResult.entry_point": None,
    "compiler:CompileResult.fndesc": None,
    "compiler:Compiler.compile_extra": ["self", "func"],
    "compiler:Flags.no_compile": None,
}


def inner_pipeline() -> type | None:
    """The compiler for inner functions. None, which means numba's own, if its internals differ."""
    if not all(_is_as_expected(*each) for each in INTERNALS.items()):
        return None
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class Fragment(JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class InnerCompiler(Compiler):
        def compile_extra(self, func: Any) -> Any:
            state = self.state
            state.library = Fragment(state.targetctx.codegen(), func.__qualname__)
            state.flags.no_compile = True
            compiled = super().compile_extra(func)
            # Callers find the fragment by its entry point: a built-in function, never called.
            entry = list[None]().copy
            state.targetctx.insert_user_function(entry, compiled.fndesc, [state.library])
            return compiled._replace(entry_point=entry)

    return InnerCompiler


def _is_as_expected(name: str, parameters: list[str] | None) -> bool:
    try:
        found = resolve_name(f"numba.core.{name}")
        return parameters is None or list(signature(found).parameters) == parameters
    except (AttributeError, ImportError, TypeError, ValueError):
        return False
