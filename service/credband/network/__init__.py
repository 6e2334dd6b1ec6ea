"""The Bayesian neural network: its layers, prior and log posterior, and its draws' components."""
