"""What a run's files are called."""

import re

from qrun.runner.core.records import Results, Shard

LONGEST_STEM = 60
PARTIAL, AGAINST, COMPARE = ".partial", ".against", ".compare"
INDEX = "index"


def file_stem(
    name: str, is_partial: bool = False, against: str = "", shard: Shard | None = None
) -> str:
    """A suite's name cannot steer a file out of the output folder, or hide it."""
    safe = re.sub(r"[^\w .+=-]", "_", name)[:LONGEST_STEM].strip(". ") or "suite"
    stem = safe + AGAINST if against else safe
    if shard:
        return f"{stem}.{shard.number}-of-{shard.count}"
    return stem + PARTIAL if is_partial else stem


def stem_of(results: Results) -> str:
    return file_stem(results.name, bool(results.partial), results.against, results.shard)


def is_whole(results: Results) -> bool:
    return stem_of(results) == file_stem(results.name)


def is_comparison(stem: str) -> bool:
    return stem.endswith((AGAINST, COMPARE))


def index_of(stem: str) -> str:
    """The index that lists a page. Partial runs and shards are kept out of the main one."""
    is_part = stem.endswith(PARTIAL) or re.search(r"\.\d+-of-\d+$", stem)
    return INDEX + PARTIAL if is_part else INDEX
