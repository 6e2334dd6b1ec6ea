"""The Gaussian process: its covariance, nearest neighbours, fitting, and its draws' components."""
