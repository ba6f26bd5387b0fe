"""How much room a chart's text takes. SVG neither measures nor wraps it."""

import re
from unicodedata import east_asian_width

FONT_SIZE, LINE_HEIGHT = 12, 15
BOLD = 1.14  # times as wide
# In ems. They are those of the widest common system font, so that text fits whichever one is used.
LETTER_WIDTHS = {
    **dict.fromkeys("ijlI.,' ", 0.32),
    **dict.fromkeys("ftr()[]/:;|!-", 0.41),
    **dict.fromkeys("_csxzvyk", 0.57),
    **dict.fromkeys("=+<>#^~±&", 0.84),
    **dict.fromkeys("mwMW%@", 1.0),
}
PIECE = re.compile(r".+?(?:[ ,;/_(:=#]+|$)")  # a line may end after one of these signs


def _ems(letter: str) -> float:
    if east_asian_width(letter) in "WF":
        return 1.25
    return LETTER_WIDTHS.get(letter, 0.78 if letter.isupper() else 0.64)


def width_of(text: str) -> float:
    return FONT_SIZE * sum(map(_ems, text))


def widest_piece(text: str) -> float:
    """The least width to which it wraps without a break inside a word."""
    return max(map(width_of, PIECE.findall(text)), default=0)


def wrapped(text: str, width: float) -> list[str]:
    """All of it, in lines. A word is broken only if it is longer than a line."""
    parts = re.findall(r"\S+ ?", " ".join(text.split()))
    for split in (PIECE.findall, list):
        parts = [
            piece
            for part in parts
            for piece in (split(part) if width_of(part.rstrip()) > width else [part])
        ]
    lines = [""]
    for part in parts:
        if lines[-1] and width_of((lines[-1] + part).rstrip()) > width:
            lines.append("")
        lines[-1] += part
    return [line.rstrip() for line in lines]
