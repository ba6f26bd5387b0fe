"""A page's contents, read from its own headings.

So they list what a user's template adds, and never link to a section that it leaves out.
"""

import html
import re
from collections import Counter
from typing import NamedTuple

from markupsafe import Markup


class Heading(NamedTuple):
    anchor: str
    text: str  # in the page's own markup


def html_headings(page: str, level: int = 2) -> list[Heading]:
    """Those that have an id."""
    found = re.findall(rf'<h{level} id="([^"]+)">(.*?)</h{level}>', page)
    return [Heading(Markup(anchor), Markup(re.sub("<.*?>", "", text))) for anchor, text in found]


def markdown_headings(page: str) -> list[Heading]:
    """Those of the second level, with the anchors that GitHub gives them."""
    headings, seen = [], Counter[str]()
    for signs, heading in re.findall(r"^(#+) (.*)", page, re.MULTILINE):
        text = re.sub(r"^\[(.*)\]\([^)]*\)$", r"\1", heading)
        slug = re.sub(r"[^\w -]", "", html.unescape(text).lower()).replace(" ", "-")
        if signs == "##":
            headings.append(Heading(f"{slug}-{seen[slug]}" if seen[slug] else slug, text))
        seen[slug] += 1
    return headings
