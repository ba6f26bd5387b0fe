"""Telling the files that qrun wrote, and so may replace, from the user's."""

import re
from pathlib import Path

# What a page ends with. The marks differ so that an index and a report never replace each other.
REPORT_MARK = b"\n<!-- Written by qrun, which replaces this file -->\n"
INDEX_MARK = b"<!-- An index of qrun's reports -->\n"
# These formats have no comments, so such files are known by their fields.
FIELDS = {
    ".json": rb'(?s)\A(?>.*?"format")(?>.*?"hosts").*?"cases"',
    ".csv": rb"case,benchmark,op,shape,",
}


def is_foreign(path: Path, mark: bytes = REPORT_MARK) -> bool:
    """Whether something is there that a file with this mark must not replace."""
    if not path.is_file():
        return path.exists()
    content = path.read_bytes()
    if not content:
        return mark == INDEX_MARK  # an empty index is how one stops a server from listing a folder
    # Without its line breaks, which git may have changed.
    return not re.search(FIELDS.get(path.suffix, re.escape(mark.strip())), content)
