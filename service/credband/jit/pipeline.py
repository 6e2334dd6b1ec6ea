"""numba's compiler, less the work that inner functions do not need.

numba optimises each of them and makes machine code of it, and then does both again in every
caller. Here an inner function stays a fragment of LLVM's IR, and only a kernel is finished.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Fragment(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InnerCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _Fragment(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        compiled = super().compile_extra(function)
        # Callers find the fragment by its entry point: a built-in function that is never called.
        entry = list[None]().copy
        state.targetctx.insert_user_function(entry, compiled.fndesc, [state.library])
        return compiled._replace(entry_point=entry)
