"""A fitted linear model. Given its terms it is a single layer, so the layers' kernels serve it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from credband.families.network.posterior import NetworkPosterior
from credband.features.encoder import Encoder
from credband.features.inputs import INPUT_LIMIT
from credband.predictive.distribution import Predictive
from credband.predictive.transforms import Transform

NO_PRODUCTS = np.empty((0, 2), np.int64)
NONE_STRAIGHTENED = np.empty((0, 5))


def terms_of(
    inputs: np.ndarray, width: int, straightened: np.ndarray, products: np.ndarray
) -> np.ndarray:
    """The first `width` inputs, then the products of these pairs, then the other inputs."""
    if len(straightened):
        (at, mean, std, centre, spread), inputs = straightened.T, inputs.copy()
        own = np.sinh((inputs[:, at.astype(int)] * std + mean).clip(-700, 700))
        inputs[:, at.astype(int)] = ((own - centre) / spread).clip(-INPUT_LIMIT, INPUT_LIMIT)
    if not len(products):
        return inputs
    left, right = products.T
    return np.hstack([inputs[:, :width], inputs[:, left] * inputs[:, right], inputs[:, width:]])


@dataclass(frozen=True, eq=False)
class LinearPosterior:
    layer: NetworkPosterior
    products: np.ndarray
    """A line for each term of the second order: its two inputs."""
    straightened: np.ndarray = field(default_factory=NONE_STRAIGHTENED.copy)
    """A line for each input whose asinh is undone: its position, the mean and standard deviation
    that it had, and those that it then gets."""

    @property
    def draws(self) -> np.ndarray:
        return self.layer.draws

    @property
    def size(self) -> int:
        return self.layer.size

    @property
    def key(self) -> int:
        return self.layer.key

    @property
    def transform(self) -> Transform:
        return self.layer.transform

    @property
    def between(self) -> np.ndarray:
        return self.layer.between

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        width = self.layer.layout.inputs - len(self.products)
        terms = terms_of(inputs, width, self.straightened, self.products)
        return self.layer.predictive(np.ascontiguousarray(terms))

    def thinned(self, size: int) -> Self:
        return replace(self, layer=self.layer.thinned(size))

    def to_plain(self) -> dict[str, Any]:
        return self.layer.to_plain() | {
            "products": self.products,
            "straightened": self.straightened,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any], transform: Transform, encoder: Encoder) -> Self:
        products = np.array(plain["products"], np.int64)
        if products.shape[1:] != (2,) or not np.isin(products, range(encoder.width)).all():
            raise ValueError("its products are not of its inputs")
        straightened = np.array(plain["straightened"], float)
        if not (
            straightened.shape[1:] == NONE_STRAIGHTENED.shape[1:]
            and np.isin(straightened[:, 0], range(encoder.width)).all()
            and np.isfinite(straightened).all()
            and straightened[:, -1].all()
        ):
            raise ValueError("its straightened inputs are not valid")
        terms = encoder.width + len(products)
        layer = NetworkPosterior.from_plain(plain, transform, terms, encoder.batch_count)
        return cls(layer, products, straightened)
