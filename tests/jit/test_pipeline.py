import os
import subprocess
import sys

import pytest

from credband.jit import compiler, pipeline

TINY = """
import numpy as np
from numba.core.codegen import JITCodeLibrary

# As if a later numba gave this method a parameter.
usual = JITCodeLibrary._optimize_final_module
JITCodeLibrary._optimize_final_module = lambda self, level=3: usual(self)

from credband.jit.compiler import INNER, dot, inner, kernel

@inner
def length(a):
    return dot(a, a) ** 0.5

@kernel
def doubled(a):
    return 2 * length(a)

print(INNER["pipeline_class"], doubled(np.array([3.0, 4.0])))
"""


def test_the_installed_numba_gets_the_shorter_pipeline():
    assert compiler.INNER["pipeline_class"].__name__ == "InnerCompiler"


@pytest.mark.parametrize("name", ["codegen.JITCodeLibrary", "compiler.CompilerBase.compile_extra"])
def test_a_missing_internal_leaves_numba_s_own_pipeline(monkeypatch, name):
    monkeypatch.delattr(f"numba.core.{name}")
    assert pipeline.inner_pipeline() is None


def test_a_kernel_compiles_where_numba_s_internals_differ(tmp_path):
    (script := tmp_path / "tiny.py").write_text(TINY)
    alone = os.environ | {"LOKY_MAX_CPU_COUNT": "1"}  # so that no other kernels are compiled
    printed = subprocess.check_output([sys.executable, script], env=alone, text=True)
    assert printed.split() == ["None", "10.0"]
