"""Made-up rows for the examples in the OpenAPI document. They hold only what `describe` shows."""

from typing import Any

from credband.api import Model

Row = dict[str, Any]


def example_row(model: Model) -> Row:
    return model.encoder.example()


def measured_row(model: Model) -> Row:
    """With its target last. That is the median, since a discrete target cannot have its mean."""
    row = example_row(model)
    truth, words = model.predict([row]).quantile(0.5).item(), model.encoder.target_labels
    return row | {model.target: words[int(truth)] if words else truth}


def changed_row(model: Model) -> Row:
    """With another value in one feature. A mixture's parts come last: none can change alone."""
    row, parts = example_row(model), {name for each in model.runs.totals for name in each.parts}
    for feature in sorted(model.encoder.describe(), key=lambda each: each["name"] in parts):
        for value in feature["labels"] if "labels" in feature else (feature["max"], feature["min"]):
            if value != row[feature["name"]]:
                return row | {feature["name"]: value}
    return row
