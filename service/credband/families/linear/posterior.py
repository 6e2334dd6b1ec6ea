"""A fitted linear model. Given its terms it is a single layer, so the layers' kernels serve it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from credband.families.network.posterior import NetworkPosterior
from credband.features.encoder import Encoder
from credband.predictive.distribution import Predictive
from credband.predictive.transforms import Transform

NO_PRODUCTS = np.empty((0, 2), np.int64)


def terms_of(inputs: np.ndarray, width: int, products: np.ndarray) -> np.ndarray:
    """The first `width` inputs, then the products of these pairs, then the other inputs."""
    if not len(products):
        return inputs
    left, right = products.T
    return np.hstack([inputs[:, :width], inputs[:, left] * inputs[:, right], inputs[:, width:]])


@dataclass(frozen=True, eq=False)
class LinearPosterior:
    layer: NetworkPosterior
    products: np.ndarray
    """A line for each term of the second order: its two inputs."""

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

    def predictive(self, inputs: np.ndarray, joint: bool = False) -> Predictive:
        width = self.layer.layout.inputs - len(self.products)
        return self.layer.predictive(np.ascontiguousarray(terms_of(inputs, width, self.products)))

    def thinned(self, size: int) -> Self:
        return replace(self, layer=self.layer.thinned(size))

    def to_plain(self) -> dict[str, Any]:
        return self.layer.to_plain() | {"products": self.products}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], transform: Transform, encoder: Encoder) -> Self:
        products = np.array(plain["products"], np.int64)
        if products.shape[1:] != (2,) or not np.isin(products, range(encoder.width)).all():
            raise ValueError("its products are not of its inputs")
        terms = encoder.width + len(products)
        return cls(
            NetworkPosterior.from_plain(plain, transform, terms, encoder.batch_count), products
        )
