"""A few normal components, weighted by the inputs (Bishop's mixture density network)."""

from credband.predictive.likelihoods import normal
from credband.predictive.likelihoods.records import Likelihood

LIKELIHOOD = Likelihood(
    normal.SHAPE, lambda rows: 2 if rows < 4000 else 3, "may be skewed or have several humps"
)
