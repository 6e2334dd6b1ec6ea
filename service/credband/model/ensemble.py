"""A model's weighted parts, with any tail and calibration: one posterior, and its stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from credband import targets
from credband.families import FAMILIES
from credband.families.interface import PartPosterior
from credband.features.encoder import Encoder
from credband.model.new_batches import SharedOffsets
from credband.predictive.calibration import Calibrated, Calibration
from credband.predictive.distribution import Posterior, Stack
from credband.predictive.tail import Tail, Tailed
from credband.predictive.transforms import Transform
from credband.support.wording import listed
from credband.targets import TargetType
from credband.targets.hurdle import Hurdle
from credband.targets.linked import LinkCalibration, Linked

STACKED_DRAWS = 512
WEIGHT_STEPS = 16
"""Weights are in sixteenths, since every draw of a stack weighs the same."""

AnyPosterior = Posterior | Linked | Hurdle


class Part(NamedTuple):
    family: str
    weight: float
    posterior: PartPosterior
    settings: Mapping[str, Any]
    """The recipe's fields, as its fit filled them in."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    parts: tuple[Part, ...]
    """The first is the lead: a model's `draws`, traces and diagnostics are its own."""
    tail: Tail | None = None
    calibration: Calibration | LinkCalibration | None = None
    target: TargetType | None = None
    """If it is discrete. The parts then predict the latent value behind its link."""
    gate: "Ensemble | None" = None
    """A yes/no model of whether the target is above zero. The parts then predict those values."""

    @property
    def lead(self) -> Part:
        return self.parts[0]

    @property
    def transform(self) -> Transform:
        return self.lead.posterior.transform

    @cached_property
    def posterior(self) -> AnyPosterior:
        members = self._with_shared_offsets
        if self.target:
            assert not isinstance(self.calibration, Calibration)
            between = np.concatenate([each.between for each in self._members])
            return Linked(self.body, self.target, between, self.calibration)
        if isinstance(self.calibration, Calibration):
            members = [Calibrated(self.body, self.calibration)]
        if self.gate:
            assert isinstance(self.gate.posterior, Linked)
            return Hurdle(_stacked(members), self.gate.posterior)
        return _stacked([Tailed(each, self.tail) for each in members] if self.tail else members)

    @cached_property
    def body(self) -> Posterior:
        """As the parts were fitted: with no tail, and before any calibration."""
        return _stacked(self._with_shared_offsets)

    def without_rigid(self) -> "Ensemble":
        """The other parts, if there are any, with their weights scaled up."""
        parts = [part for part in self.parts if part.weight and not FAMILIES[part.family].is_rigid]
        summed = np.cumsum([0.0, *(part.weight for part in parts)])
        if summed[-1] in (0, 1):
            return self
        weights = np.diff((summed / summed[-1] * WEIGHT_STEPS).round()) / WEIGHT_STEPS
        scaled = (part._replace(weight=w) for part, w in zip(parts, weights.tolist(), strict=True))
        return replace(self, parts=tuple(scaled))

    def by_chain(self) -> np.ndarray:
        """For each of the lead's draws, one of `posterior`'s, with the parts evenly interleaved."""
        wanted = self.lead.posterior.draws[..., 0].size
        places = np.concatenate([np.arange(each.size) / each.size for each in self._members])
        return places.argsort(kind="stable")[np.arange(wanted) * len(places) // wanted]

    def stored_rows(self, encoder: Encoder) -> np.ndarray:
        """The training rows that it holds, as `Encoder.values` gives them."""
        for part in (*(self.gate.parts if self.gate else ()), *self.parts):
            if rows_of := FAMILIES[part.family].stored_rows:
                return rows_of(part.posterior, encoder)
        return np.empty((0, len(encoder.columns)))

    def named_weights(self) -> tuple[list[str], np.ndarray] | None:
        """Of the first part that names its weights: those names, and its draws."""
        for part in self.parts:
            if names_of := FAMILIES[part.family].weight_names:
                return names_of(part.posterior), part.posterior.draws
        return None

    @property
    def has_mass(self) -> bool:
        return bool(self.target or self.gate)

    def describe(self, encoder: Encoder) -> dict[str, Any]:
        parts = [part for part in self.parts if part.weight]
        titles = [
            FAMILIES[part.family].title + f" ({part.weight:.0%})" * (part.weight < 1)
            for part in parts
        ]
        summary = f"It {'blends' if titles[1:] else 'is'} {listed(titles)}."
        if self.tail:
            chance = self.tail.components[:, 0].sum()
            summary += f" Any row has a {100 * chance:.2g}% chance of a far value."
        if self.gate:
            summary += " A model of its own gives the chance of exactly zero."
        stored = len(self.stored_rows(encoder)) + (len(self.tail.settings) if self.tail else 0)
        return {
            "weights": dict.fromkeys(FAMILIES, 0.0) | {part.family: part.weight for part in parts},
            "parts": {part.family: dict(part.settings) for part in parts},
            "stored_rows": stored,
            "has_mass": self.has_mass,
            "summary": summary,
        }

    def to_plain(self) -> dict[str, Any]:
        parts = [part._asdict() | {"posterior": part.posterior.to_plain()} for part in self.parts]
        return {
            "draws": parts[0]["posterior"].pop("draws"),
            "parts": parts,
            "transform": self.transform._asdict(),
            "target": self.target and targets.to_plain(self.target),
            "gate": self.gate and self.gate.to_plain(),
            "tail": self.tail and self.tail._asdict(),
            "calibration": self.calibration and self.calibration._asdict(),
        }

    @classmethod
    def yes_or_no_from_plain(cls, plain: dict[str, Any], encoder: Encoder) -> Self:
        """Of a model beside the target's own, to which an exposure or trials mean nothing."""
        found = cls.from_plain(plain, encoder, sized=False)
        if not (found.target and found.target.name == "binary"):
            raise ValueError("its yes/no model is not binary")
        return found

    @classmethod
    def from_plain(cls, plain: dict[str, Any], encoder: Encoder, sized: bool = True) -> Self:
        transform, parts = Transform.from_plain(plain["transform"]), list[Part]()
        for part in plain["parts"]:
            stored = part["posterior"] | ({} if parts else {"draws": plain["draws"]})
            posterior = FAMILIES[part["family"]].from_plain(stored, transform, encoder)
            parts.append(Part(part["family"], part["weight"], posterior, part["settings"]))
        steps = WEIGHT_STEPS * np.array([part.weight for part in parts])
        if steps.sum() != WEIGHT_STEPS or not np.isin(steps, range(WEIGHT_STEPS + 1)).all():
            raise ValueError("its parts have impossible weights")
        tail, later = plain["tail"], plain["calibration"]
        if plain["target"] is not None:
            target = targets.from_plain(plain["target"], encoder.size_at if sized else None)
            return cls(tuple(parts), None, later and LinkCalibration.from_plain(later), target)
        gate = None if plain["gate"] is None else cls.yes_or_no_from_plain(plain["gate"], encoder)
        return cls(
            tuple(parts),
            None if tail is None else Tail.from_plain(tail, encoder.width),
            None if later is None else Calibration.from_plain(later),
            gate=gate,
        )

    @cached_property
    def _with_shared_offsets(self) -> list[Posterior]:
        return [SharedOffsets(each) if each.between.any() else each for each in self._members]

    @cached_property
    def _members(self) -> list[PartPosterior]:
        return [
            posterior if weight == 1 else posterior.thinned(round(weight * STACKED_DRAWS))
            for _, weight, posterior, _ in self.parts
            if weight
        ]


def _stacked(members: Sequence[Posterior]) -> Posterior:
    return Stack(tuple(members)) if members[1:] else members[0]
