"""The parent's side of measuring: worker processes, their schedule, Dask, git and resuming."""
