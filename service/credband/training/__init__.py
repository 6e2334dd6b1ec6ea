"""From a table and a recipe to a model: candidates, one cross-validation, stacking, and the fit."""
