"""A model's diagnostics, for callers. As stored, they quote cells for whoever trained it."""

from collections.abc import Mapping
from typing import Any

from credband.features.disclosure import unquoted

DETAILS = "`credband inspect` on the model's file says which."
UNQUOTED = {
    "outlier": f"Some training targets lie far beyond all the others. {DETAILS}",
    "uneven_coverage": f"The 95% intervals held too few true values in some rows. {DETAILS}",
}
"""By code, what stands in for each warning that may quote a cell."""


def redacted(diagnostics: Mapping[str, Any]) -> dict[str, Any]:
    shown = dict(diagnostics)
    if "warnings" in shown:
        shown["warnings"] = [
            each | {"message": UNQUOTED.get(each["code"], each["message"])}
            for each in shown["warnings"]
        ]
    if "set_aside" in shown:
        shown["set_aside"] = {name: unquoted(reason) for name, reason in shown["set_aside"].items()}
    return shown
