"""Options that would change the answer, given where a route does not read them.

Addresses and the standard protocols may hold keys of their own, which are ignored. Ours never are.
"""

from collections.abc import Collection, Iterable, Mapping

from credband.errors import InputError

Place = tuple[str | int, ...]

QUESTIONS = ("levels", "quantiles", "thresholds")
_OWN = ("total", "of")
_NO_PROTOCOL = "Only credband's own routes take it, in the body."
_SPELLINGS = {
    **{name: name for name in ("model", "version", "dry_run", "confidence", *QUESTIONS, *_OWN)},
    **{name.removesuffix("s"): name for name in QUESTIONS},  # as the command line has them
    "model_name": "model",
    "model_version": "version",
}


def refuse_unread(keys: Iterable[str], read: Collection[str], place: Place, advice: str) -> None:
    """`advice` says where the option goes, with `{}` for its name."""
    for key in keys:
        if key not in read and (option := _SPELLINGS.get(key.lower())):
            instead = _NO_PROTOCOL if option in _OWN else advice.format(option)
            message = f"{key!r} would have no effect where it is. {instead}"
            raise InputError(message, (*place, key))


def one_model(in_path: str | None, in_body: Mapping[Place, str | None]) -> str | None:
    """The name on which all places agree, if any gives one."""
    chosen = in_path
    for place, name in in_body.items():
        if chosen is None:
            chosen = name
        elif name not in (None, chosen):
            where = ".".join(map(str, place))
            message = f'The request is for the model {chosen!r:.100}, but "{where}" names another.'
            raise InputError(message, place)
    return chosen
