"""Whether a result file came from this suite, or from another that has the same name."""

import hashlib
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from qrun.runner.core.records import Results
from qrun.runner.suite.load import BUNDLED

FROM_REPORTS, IN_REPOSITORY = "from_reports", "in_repository"


def suite_locations(suite: Path, out: Path, root: Path | None) -> dict[str, str]:
    """Checksums of where it lies, in terms that still hold when its project is moved or cloned."""
    if suite.resolve().is_relative_to(bundled := BUNDLED.resolve()):  # wherever qrun is installed
        return {"bundled": suite.resolve().relative_to(bundled).as_posix()}
    locations = {}
    for kind, start in ((FROM_REPORTS, out), (IN_REPOSITORY, root)):
        with suppress(ValueError):  # it is on another drive
            if start:
                path = suite.resolve().relative_to(start.resolve(), walk_up=True)
                locations[kind] = hashlib.sha256(os.fsencode(path.as_posix())).hexdigest()[:8]
    return locations


def in_any_folder(locations: Mapping[str, str]) -> dict[str, str]:
    """Those that still hold when results are written to another folder than their run's."""
    return {kind: location for kind, location in locations.items() if kind != FROM_REPORTS}


def is_same_suite(
    earlier: Results, locations: Mapping[str, str], case_ids: Collection[str]
) -> bool:
    shares_a_case = any(case.id in case_ids for case in earlier.cases)
    # Files from 0.2.0 have no locations, and a merge keeps only some.
    if not (earlier.suite_locations.keys() & locations.keys()):
        return shares_a_case or not earlier.cases
    agreed = {
        kind
        for kind, location in locations.items()
        if earlier.suite_locations.get(kind) == location
    }
    # Two repositories that share an output folder may each have a suite at the same path.
    return bool(agreed - {IN_REPOSITORY}) or (IN_REPOSITORY in agreed and shares_a_case)
