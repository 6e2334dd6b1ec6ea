"""How good predictions are: scores against measured values, and the warnings that they raise."""
