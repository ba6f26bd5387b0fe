"""The functions that join the stages, for Python programs and for the command line."""
