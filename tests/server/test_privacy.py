"""No reply, log line or metric holds a training cell that only a few rows share."""

import re

import numpy as np
import pandas as pd

import credband
from credband.model import storage
from tests.server.processes import running

PEOPLE, VISITS = 30, 3


def marked_table():
    """Rare text has the word `secret`, and rare numbers lie where no others of a reply do."""
    rng = np.random.default_rng(0)
    people = {
        "patient": [f"secret-{n}" for n in range(PEOPLE)],
        "born": pd.date_range("1950-03-17", periods=PEOPLE, freq="487D").strftime("%Y-%m-%d"),
        "income": 70_003 + 10 * rng.choice(2000, PEOPLE, replace=False),
        "ward": [f"secret ward {n // 2}" for n in range(PEOPLE)],
        "clinic": ["secret clinic"] + ["North", "South"] * 14 + ["North"],
        "diagnosis": ["flu", "asthma"] * 13 + [f"secret illness {n}" for n in range(4)],
        "dose": [91_000, 93_000] * 14 + [91_777, 92_333],
    }
    table = pd.DataFrame(people).loc[np.repeat(range(PEOPLE), VISITS)].reset_index(drop=True)
    table["sample"] = [f"{95_001 + n} {'kg' if n % 2 else 'ml'}" for n in table.index]
    table["cost"] = rng.normal(80_000, 500, len(table)).round(2)
    table.loc[17, "cost"] = 987_654
    return table


def rare_cells(table):
    """As a reply might spell them. The ends of the features' ranges are public."""
    inner = [sorted(set(table[name]))[1:-1] for name in ("born", "income")]
    numbers = [*inner[1], 91_777, 92_333, *table["sample"].str[:5], *table.cost]
    return {"secret", *inner[0], *(f"{float(n):{f}}" for n in numbers for f in (".6g", ".15g"))}


def save_as_format_2_was(model, table, path):
    """It did not say what may be shown, and its typical values were one real row's."""
    content = storage.plain(model._content())
    row = model.encoder.values(table)[40].tolist()
    for column, value in zip(content["encoder"]["columns"], row, strict=True):
        column["typical"] = min(value, len(column["labels"]) - 1.0) if column["labels"] else value
        del column["shown"]
    message = f"Where 'income' is {table.income[40]} to {table.income[50]}, the 95% intervals ..."
    content["diagnostics"]["warnings"].append({"code": "uneven_coverage", "message": message})
    storage.write(path, content)


def replies(client, name, rows):
    """Of every route that the service documents, and of those that it does not."""
    about = client.get(f"/models/{name}").json()
    measured = [row | {"cost": 1.0} for row in rows]
    tensors = [
        {"name": key, "shape": [1], "datatype": "BYTES" if isinstance(cell, str) else "FP64"}
        | {"data": [cell]}
        for key, cell in rows[0].items()
    ]
    bodies = [{"rows": rows}, {"rows": measured}, {"a": rows, "b": rows}, {"inputs": tensors}]
    bodies += [{"dataframe_records": rows}, {"rows": [{}]}]
    bodies += [{"rows": measured, "feature": "income"}]
    numbers = {key: about["example"][key] for key in ("born", "income", "dose")}  # or chance hits
    search = {"models": [name], "maximise": "cost", "count": 3, "fix": numbers}
    bodies += [search, search | {"fix": {"patient": "secre-1"}}]
    bodies += [search | {"vary": {"patient": ["new"]}}]
    yield from map(client.get, ("/", "/docs", "/openapi.json"))
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        address = path.format(name=name, version=about["version"])
        if "post" not in methods:
            yield client.get(address)
            continue
        answers = [client.post(address, json=body) for body in bodies]
        assert any(answer.is_success for answer in answers), path
        yield from answers
    yield client.get("/metrics")


def test_the_service_reveals_no_rare_cell(tmp_path, brief):
    table = marked_table()
    model = credband.train(table, target="cost", group="ward", effort="quick", holdout=0)
    model.save(tmp_path / "new.joblib")
    save_as_format_2_was(model, table, tmp_path / "old.joblib")
    assert "987654" in str(model.diagnostics) and "95001" in str(model.diagnostics)

    slips = {"patient": "secre-1", "clinic": "secrt clinic", "diagnosis": "secre illness 1"}
    odd = {"born": "1900-01-01", "income": 1, "dose": 1, **slips}
    rows = [odd, model.describe()["example"], odd | dict.fromkeys(slips, "unheard of")]
    with running([tmp_path, "--default=old"], log := tmp_path / "log") as service:
        client = service.connect()
        texts = [reply.text for name in ("new", "old") for reply in replies(client, name, rows)]
    text = "\n".join([*texts, log.read_text()])

    found = set(re.findall(r"secret|\d{4}-\d\d-\d\d|(?<![\w.])\d+(?:\.\d*[1-9])?", text))
    assert not found & rare_cells(table)
    assert {str(table.income.max()), table.born.min()} <= found
    assert "They are North, South" in text and '"route"' in log.read_text()
