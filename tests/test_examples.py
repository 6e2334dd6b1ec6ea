import runpy
import sys
from pathlib import Path

import pytest

from credband.server.runner import serve_in_background
from credband.server.settings import ServerSettings

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "frames_with_async_client.py": "missing_value",
    "predict_with_httpx.py": "95% interval",
    "run_a_campaign.py": "runs failed. The recipe",
    "sweep_with_client.py": "out_of_range",
    "train_with_library.py": "90% intervals held",
    "watch_and_calibrate.py": "Rolled back",
}
# model/test_documented_format.py runs the reader.
SCRIPTS = sorted({*EXAMPLES.glob("*.py")} - {EXAMPLES / "read_model_file.py"})


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_example_runs(script, model_path, monkeypatch, capsys, dead_proxy, brief):
    with serve_in_background(ServerSettings(paths=[model_path], port=0)) as url:
        monkeypatch.setattr(sys, "argv", [str(script), url])
        runpy.run_path(str(script), run_name="__main__")
    assert EXPECTED[script.name] in capsys.readouterr().out
