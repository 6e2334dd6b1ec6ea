"""Predictive distributions: mixtures of location-scale components, and the questions put to them.

Nothing here knows which family of model, or which method, made the components.
"""
