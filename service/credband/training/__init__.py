"""From a table and a recipe to a model: choose what is open, sample, diagnose and compare."""
