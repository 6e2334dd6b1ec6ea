"""Files to frames, and back: the only place that guesses at spellings and layouts."""
