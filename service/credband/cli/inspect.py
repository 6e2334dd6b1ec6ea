import credband
from credband.cli import terminal
from credband.cli.arguments import AsJson, ModelPath
from credband.cli.scores import held_out_lines


def inspect(model: ModelPath, as_json: AsJson = False) -> None:
    """Show what a model predicts, from which columns, and how well."""
    about = credband.load(model).describe()
    if as_json:
        terminal.show_json(about)
        return
    posterior = about["posterior"]
    terminal.show(
        f"{model.stem} (version {about['version']}) predicts {about['target']!r}.",
        f"It was fitted by {about['recipe']['method']} on {about['rows']:,} rows, "
        f"with {about['recipe']['noise']} noise.",
        f"Parameters: {posterior['parameters']:,}. Stored draws: {posterior['draws']:,}. "
        f"Chains: {posterior['chains']}.",
        "",
    )
    terminal.show_table(
        ("feature", "kind", "min", "max"),
        [(f["name"], f["kind"], f["min"], f["max"]) for f in about["features"]],
    )
    terminal.show("", *held_out_lines(about["scores"]))
