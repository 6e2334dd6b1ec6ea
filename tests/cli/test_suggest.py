def test_suggested_rows_are_lines_that_predict_would_write(run, model_path):
    header, *lines = run("predict", model_path, "table.csv").out.splitlines()
    status, out, _ = run("suggest", model_path, "table.csv", "--count", 3, "--goal", "maximise")
    first, *picks = out.splitlines()
    assert (status, first, len(set(picks))) == (0, header, 3)
    assert set(picks) < set(lines)
