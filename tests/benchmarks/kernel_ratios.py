"""Print qrun's kernels against the faster peer, as the tables of docs/performance.md.

Usage: python tests/benchmarks/kernel_ratios.py [--every-case] [SUITE or RESULTS.json]...

Without --every-case, those too short to show more than the cost of a call are left out.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from qrun.runner import load, run
from qrun.runner.analyse.analysis import Analysis, grouped

SHORTEST_PEER_NS = 5000
LOSS, TWICE, AT_LIMIT = 0.9, 2, 0.85


def comparisons(results, shortest):
    """Each case where the faster peer takes long enough to count: our row, and our ratio to it."""
    for entry in Analysis(results).timed:
        lead = entry.lead_of("numba", peers_only=True)
        if lead and entry.timed[lead[1]].time.value >= shortest:
            yield entry.timed["numba"], lead[0].value


def main(sources, shortest):
    for source in sources:
        results = load(source) if source.endswith(".json") else run(source, quiet=True)
        found = list(comparisons(results, shortest))
        print(
            f"\n{results.name}: {results.hosts[0].machine.cpu}; {'; '.join(results.hosts[0].conditions.troubles()) or 'quiet'}\n"
        )
        print(
            "| Family | Threads | Cases | Geometric mean | Worst | Best | Under 2x and under 85% of the limit |"
        )
        print("|---|---|---|---|---|---|---|")
        for (name, threads), group in grouped(
            found, lambda pair: (pair[0].case.benchmark, pair[0].case.threads)
        ).items():
            ratios = [ratio for _, ratio in group]
            short = sum(ratio < TWICE and row.bound.share < AT_LIMIT for row, ratio in group)
            figures = " | ".join(f"{pick(ratios):.2f}x" for pick in (geometric_mean, min, max))
            print(f"| {name} | {threads} | {len(group)} | {figures} | {short} |")
        print(f"\nAll {len(found)}: {geometric_mean(ratio for _, ratio in found):.2f}x")
        for row, ratio in found:
            if ratio < LOSS:
                print(f"loss: {row.case.id} {ratio:.2f}x")
        for case, impl in results.failures():
            print(f"{impl.status}: {impl.label} in {case.id}: {impl.reason}")


if __name__ == "__main__":
    given = [argument for argument in sys.argv[1:] if argument != "--every-case"]
    if given:
        main(given, 0 if "--every-case" in sys.argv else SHORTEST_PEER_NS)
    else:
        for name, shortest in {
            "kernels": SHORTEST_PEER_NS,
            "array_ops": 0,
            "calibration": 0,
        }.items():
            main([str(Path(__file__).with_name(f"{name}.yaml"))], shortest)
