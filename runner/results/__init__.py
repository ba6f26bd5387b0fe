"""The versioned result file, which is the only input of the later stages."""
