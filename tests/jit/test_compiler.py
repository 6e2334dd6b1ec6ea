import ast
import re
import shutil

import pytest

from credband.families.gp import kriging, marginal, posterior
from credband.jit.compiler import PACKAGE, digest, kernel_sources
from credband.model import warm_cache
from credband.predictive import mixtures, summary

COMPILED = re.compile(r"(?m)^ *@(kernel|inner|inline|compiled_methods|sampling_loop)")


def file_of(module):
    stem = PACKAGE.parent.joinpath(*module.split("."))
    return next((f for f in (stem.with_suffix(".py"), stem / "__init__.py") if f.exists()), None)


def imported_files(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("credband"):
            for name in node.names:
                yield file_of(f"{node.module}.{name.name}") or file_of(node.module)


def test_the_digest_covers_every_compiled_file_and_all_that_they_import():
    needed = [path for path in PACKAGE.rglob("*.py") if COMPILED.search(path.read_text("utf-8"))]
    for path in needed:
        needed += set(imported_files(path)) - set(needed)
    assert PACKAGE / "families" / "network" / "layout.py" in needed
    assert set(needed) <= set(kernel_sources())


@pytest.mark.parametrize(
    ("name", "stale"), [("families/network/layout.py", True), ("cli/flags.py", False)]
)
def test_an_edit_to_a_kernels_constants_changes_the_digest(tmp_path, name, stale):
    copy = shutil.copytree(PACKAGE, tmp_path / "credband", ignore=lambda *_: ["__pycache__"])
    (copy / name).write_bytes((copy / name).read_bytes() + b"RELU = 7")
    assert (digest(copy) != digest()) == stale


def test_the_helper_compiles_only_what_a_fit_goes_on_to_use(blend, shop):
    def compiled():
        modules = kriging, marginal, posterior, mixtures, summary
        kernels = (k.compiled for m in modules for k in vars(m).values() if hasattr(k, "compiled"))
        return {
            (kernel.py_func, signature) for kernel in kernels for signature in kernel.signatures
        }

    blend.evaluate(shop)
    _ = blend.predict(shop).mean_draws
    before = compiled()
    warm_cache.for_training()
    warm_cache.for_predicting()
    assert compiled() == before
