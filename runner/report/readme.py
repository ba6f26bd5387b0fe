"""A summary kept current between two markers in a file of the user's."""

import re

from qrun.runner.errors import QrunError

END = b"<!-- /qrun -->"


def _markers(name: str) -> re.Pattern[bytes]:
    """What lies between them holds no other opening marker, so a lost end cannot swallow text."""
    start = rb"<!--\s*qrun:\s*" + re.escape(name.encode()) + rb"\s*-->"
    return re.compile(rb"(%s)(?:(?!<!--\s*qrun:).)*?(<!--\s*/qrun\s*-->)" % start, re.DOTALL)


def with_summary(text: bytes, file: str, name: str, summary: bytes) -> bytes:
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    body = (b"\n\n" + summary.strip() + b"\n\n").replace(b"\n", newline)
    updated, found = _markers(name).subn(lambda markers: markers[1] + body + markers[2], text)
    if not found:
        raise QrunError(
            f"{file} needs the lines <!-- qrun: {name} --> and {END.decode()} where the summary "
            "goes"
        )
    return updated
