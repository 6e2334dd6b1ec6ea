import ast
import shutil

import pytest

from credband.gp import covariance, kriging, posterior
from credband.jit.compiling import PACKAGE, digest, kernel_sources
from credband.model import precompiling
from credband.predictive import mixtures, summarising


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("credband"):
            for module in node.module, *(f"{node.module}.{name.name}" for name in node.names):
                stem = PACKAGE.parent.joinpath(*module.split("."))
                yield from (
                    f for f in (stem.with_suffix(".py"), stem / "__init__.py") if f.exists()
                )


def test_the_digest_covers_every_compiled_file_and_all_that_they_import():
    compiler = PACKAGE / "jit" / "compiling.py"
    needed = [path for path in PACKAGE.rglob("*.py") if compiler in imported_files(path)]
    for path in needed:
        needed += set(imported_files(path)) - set(needed)
    assert PACKAGE / "network" / "layout.py" in needed
    assert set(needed) <= set(kernel_sources())


@pytest.mark.parametrize(("name", "stale"), [("network/layout.py", True), ("cli/flags.py", False)])
def test_an_edit_to_a_kernels_constants_changes_the_digest(tmp_path, name, stale):
    copy = shutil.copytree(PACKAGE, tmp_path / "credband", ignore=lambda *_: ["__pycache__"])
    (copy / name).write_bytes((copy / name).read_bytes() + b"RELU = 7")
    assert (digest(copy) != digest()) == stale


def test_the_helper_compiles_only_what_a_fit_goes_on_to_use(blend, shop):
    def compiled():
        modules = covariance, kriging, posterior, mixtures, summarising
        kernels = (k for m in modules for k in vars(m).values() if hasattr(k, "signatures"))
        return {
            (kernel.py_func, signature) for kernel in kernels for signature in kernel.signatures
        }

    blend.evaluate(shop)
    before = compiled()
    precompiling.main()
    assert compiled() == before
