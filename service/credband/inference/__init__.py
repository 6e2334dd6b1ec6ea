"""The samplers. Each turns a target into draws, and knows nothing of networks or tables."""
