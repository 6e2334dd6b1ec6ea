"""From joint draws of the mean function to decisions: contrast, explain, optimise and suggest."""
