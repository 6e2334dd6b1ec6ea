"""A fitted model, its predictions and its file. Only this package reads their private fields."""
