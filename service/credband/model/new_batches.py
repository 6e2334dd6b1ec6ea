"""Rows that name one new batch share its offset, where they are predicted together."""

from dataclasses import dataclass, replace

import numpy as np

from credband.families.interface import PartPosterior
from credband.observations import NEW_BATCH
from credband.predictive.distribution import Predictive
from credband.predictive.likelihoods import VARIANCE
from credband.predictive.mixtures import normal_scores
from credband.predictive.transforms import Transform


@dataclass(frozen=True, eq=False)
class SharedOffsets:
    """A batch's code below `NEW_BATCH` stands for one new batch. In a joint prediction each draw
    gives that an offset, which otherwise is part of the noise."""

    part: PartPosterior

    @property
    def size(self) -> int:
        return self.part.size

    @property
    def key(self) -> int:
        return self.part.key

    @property
    def transform(self) -> Transform:
        return self.part.transform

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        if not (named := inputs[:, -1] < NEW_BATCH).any():
            return self.part.predictive(inputs, joint)
        codes = inputs[named, -1].astype(int).tolist()
        inputs = np.column_stack([inputs[:, :-1], np.maximum(inputs[:, -1], NEW_BATCH)])
        found = self.part.predictive(inputs, joint)
        if not joint:
            return found
        shapes, _, location, inverse_scale = mixtures = found.conditional
        draw = np.arange(location.shape[1]) % found.draws.share.size % self.size
        between, scores = (
            self.part.between[draw],
            normal_scores((np.arange(self.size) + 0.5) / self.size),
        )
        offsets = np.array([np.random.default_rng(-code).permutation(scores) for code in codes])
        location, inverse_scale = location.copy(), inverse_scale.copy()
        location[named] += np.sqrt(VARIANCE[shapes[0]] * between) * offsets[:, draw]
        inverse_scale[named] = np.maximum(inverse_scale[named] ** -2 - between, 1e-12) ** -0.5
        return replace(
            found, conditional=mixtures._replace(location=location, inverse_scale=inverse_scale)
        )
