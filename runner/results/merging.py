"""Joining cases from several runs or machines into one set of results."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, replace

from qrun.runner.core.errors import QrunError
from qrun.runner.core.records import CaseResult, Conditions, Host, Results, Shard
from qrun.runner.results.identity import in_any_folder

AGREED: dict[str, Callable[[Results, Shard], object]] = {
    "suites": lambda results, shard: results.name,
    "numbers of shards": lambda results, shard: shard.count,
    "revisions for --against": lambda results, shard: results.against,
    "cases, settings or code": lambda results, shard: shard.plan,
}


def pooled(measured: Iterable[tuple[Host, CaseResult]]) -> tuple[list[Host], list[CaseResult]]:
    """The cases in plan order, and each host once, in the worst conditions that it saw."""
    hosts: list[Host] = []
    host_indices: dict[int, int] = {}
    cases = []
    for host, case in sorted(measured, key=lambda pair: pair[1].plan_index):
        if id(host) not in host_indices:
            known = [(other.machine, other.versions) for other in hosts]
            if (host.machine, host.versions) not in known:
                hosts.append(replace(host))
            host_index = [*known, (host.machine, host.versions)].index(
                (host.machine, host.versions)
            )
            worst = map(
                max, astuple(hosts[host_index].conditions), astuple(host.conditions), strict=True
            )
            host_indices[id(host)], hosts[host_index].conditions = host_index, Conditions(*worst)
        cases.append(replace(case, host=host_indices[id(host)]))
    return hosts, cases


def _refuse_conflicts(shards: Mapping[str, tuple[Results, Shard]]) -> None:
    (first_file, first), *others = shards.items()
    commits = {r.commit.partition("-")[0]: file for file, (r, _) in shards.items() if r.commit}
    for file, other in others:
        for what, value in AGREED.items():
            if value(*other) != value(*first):
                raise QrunError(f"cannot merge {first_file} and {file}: they have different {what}")
    if len(commits) > 1:
        files = " and ".join(list(commits.values())[:2])
        raise QrunError(f"cannot merge {files}: they measured different commits")


def merge(files: Mapping[str, Results]) -> tuple[Results, str]:
    """The joined results, and what is missing from them, if anything is."""
    shards = {}
    by_number: dict[int, str] = {}
    for file, results in files.items():
        if results.shard is None:
            raise QrunError(f"{file} is not a shard: it was not run with --shard")
        shards[file] = results, results.shard
    _refuse_conflicts(shards)
    for file, (results, shard) in shards.items():
        twin = by_number.setdefault(shard.number, file)
        if files[twin] != results:
            raise QrunError(
                f"cannot merge {twin} and {file}: they are two runs of shard {shard.number}"
            )
    parts = [shards[by_number[number]] for number in sorted(by_number)]
    first, count = parts[0][0], parts[0][1].count
    absent = [str(number) for number in range(1, count + 1) if number not in by_number]
    noun = "shards" if len(absent) > 1 else "shard"
    gaps = [f"missing {noun} {', '.join(absent)} of {count}"] if absent else []
    gaps += [
        f"shard {shard.number} was {results.missing}" for results, shard in parts if results.missing
    ]
    hosts, cases = pooled(pair for results, _ in parts for pair in results.measured())
    missing, commit = "; ".join(gaps), max(results.commit for results, _ in parts)
    partial = missing or max(results.partial for results, _ in parts)
    merged = replace(first, partial=partial, hosts=hosts, cases=cases, commit=commit, shard=None)
    locations = in_any_folder(first.suite_locations)
    return replace(merged, is_finished=not missing, suite_locations=locations), missing
