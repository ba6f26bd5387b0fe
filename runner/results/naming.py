"""What a run's files are called."""

import re

from qrun.runner.core.records import Results, Shard

LONGEST_STEM = 60
PARTIAL = ".partial"


def file_stem(
    name: str, is_partial: bool = False, against: str = "", shard: Shard | None = None
) -> str:
    """A suite's name cannot steer a file out of the output folder, or hide it."""
    safe = re.sub(r"[^\w .+=-]", "_", name)[:LONGEST_STEM].strip(". ") or "suite"
    stem = f"{safe}.against" if against else safe
    if shard:
        return f"{stem}.{shard.number}-of-{shard.count}"
    return stem + PARTIAL if is_partial else stem


def stem_of(results: Results) -> str:
    return file_stem(results.name, bool(results.partial), results.against, results.shard)


def is_whole(results: Results) -> bool:
    return stem_of(results) == file_stem(results.name)
