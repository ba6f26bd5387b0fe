"""The processes that import the user's code, build operands, check and time."""
