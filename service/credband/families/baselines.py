"""What a Bayesian model has to beat. Each is a family's name, and a candidate of that family."""

from credband.families.interface import Candidate
from credband.families.linear.ridge import RidgeBaseline
from credband.families.network.fit import PlainNetwork

RIDGE: tuple[str, Candidate] = "linear", RidgeBaseline()
PLAIN_NETWORK: tuple[str, Candidate] = "network", PlainNetwork()
