"""Whether an implementation's results are right, before timing and after."""
