"""A summary kept current between two markers in a file of the user's."""

import re

from qrun.runner.core.errors import QrunError

END = b"<!-- /qrun -->"
FENCE = re.compile(rb"^ {0,3}(?:```|~~~)", re.MULTILINE)  # markers shown as code are left alone


def _markers(name: str) -> re.Pattern[bytes]:
    """What lies between them holds no other opening marker, so a lost end cannot swallow text."""
    start = rb"<!--\s*qrun:\s*" + re.escape(name.encode()) + rb"\s*-->"
    return re.compile(rb"(%s)(?:(?!<!--\s*qrun:).)*?(<!--\s*/qrun\s*-->)" % start, re.DOTALL)


def with_summary(text: bytes, file: str, name: str, summary: bytes) -> bytes:
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    body = (b"\n\n" + summary.strip() + b"\n\n").replace(b"\n", newline)
    live = [
        m for m in _markers(name).finditer(text) if len(FENCE.findall(text, 0, m.start())) % 2 == 0
    ]
    for markers in reversed(live):
        text = text[: markers.end(1)] + body + text[markers.start(2) :]
    if not live:
        raise QrunError(
            f"{file} needs the lines <!-- qrun: {name} --> and {END.decode()} where the summary "
            "goes"
        )
    return text
