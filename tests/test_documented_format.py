import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "model-file.md"


def test_the_documented_numpy_code_gives_our_answer(model, model_path):
    page = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], page)
    row = model.describe()["example"]
    ours = model.predict([row])
    assert page["predict"](model_path, row) == pytest.approx((ours.mean[0], ours.std[0]), rel=1e-4)
