"""What to do, given a model: which rows to measure next."""
