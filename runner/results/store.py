"""Result files: JSON with one case to a line."""

import json
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from qrun.runner.errors import QrunError
from qrun.runner.results.records import CaseResult, Results

FORMAT = 1
CASE = TypeAdapter(CaseResult)
_RESULTS = TypeAdapter(Results)


def encode(results: Results) -> bytes:
    head = {"format": FORMAT, **_RESULTS.dump_python(replace(results, cases=[]), exclude={"cases"})}
    lines = [f"{json.dumps(key)}: {json.dumps(value)},".encode() for key, value in head.items()]
    cases = b",\n".join(CASE.dump_json(case) for case in results.cases)
    return b"\n".join([b"{", *lines, b'"cases": [', cases, b"]}\n"])


def load(path: str | Path) -> Results:
    """The results in a JSON file that a run wrote."""
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise QrunError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise QrunError(f"{path} is damaged, or is not a result file: {error}") from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise QrunError(f"{path} is not a qrun result file: it has no format version")
    if version > FORMAT:
        raise QrunError(
            f"{path} has format {version}, newer than this qrun's {FORMAT}; upgrade qrun"
        )
    try:
        return _RESULTS.validate_python(document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise QrunError(f"{path} is damaged: {place} is missing or invalid") from None
