"""The error that tells a limit of an implementation from a fault."""


class Unsupported(Exception):
    """An implementation cannot take this case, or cannot run here. The runner skips it."""
