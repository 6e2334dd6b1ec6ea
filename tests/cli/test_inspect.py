import re


def test_inspect_shows_diagnostics_and_warnings(run, model, model_path):
    out, predictions = run("inspect", model_path).out, model.diagnostics["predictions"]
    assert re.search(rf"median row +{predictions['r_hat']:.2f} +{predictions['ess']:.0f}", out)
    assert f"Warning: {model.diagnostics['warnings'][0]['message']}" in out


def test_evaluate_shows_every_level_beside_its_band(run, model_path, table):
    table.assign(y=table.y + 100).to_csv("far.csv", index=False)
    out = run("evaluate", model_path, "far.csv").out
    assert re.search(r" 50% +0\.0% +43\.0% to 57\.0% +[\d.]+ +off centre", out)
    assert out.count("off centre") == 8
