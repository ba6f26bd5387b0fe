"""Each implementation's colour, which is the same in all of a report's pictures and tables."""

from collections.abc import Mapping
from itertools import chain, cycle

from qrun.runner.analyse.analysis import Analysis

# Okabe and Ito's colours, which colour-blind readers can tell apart, and some of Tol's. None is
# grey, which reads as a tie.
LIBRARY_COLOURS = {
    "numba": "#0072B2",
    "numpy": "#E69F00",
    "torch": "#009E73",
    "reference": "#AA4499",
    "ggml": "#D55E00",
}
OTHER_COLOURS = ("#56B4E9", "#B8A900", "#CC79A7", "#6A5ACD", "#44AA99", "#8B5A2B")

type Colours = Mapping[str, str]


def colours_of(analysis: Analysis) -> Colours:
    """A library has its colour in every report. The user's functions take those that are left."""
    labels = dict.fromkeys(row.label for row in analysis.rows if row.impl.status != "skipped")
    free = cycle(
        chain((c for name, c in LIBRARY_COLOURS.items() if name not in labels), OTHER_COLOURS)
    )
    return {label: LIBRARY_COLOURS.get(label) or next(free) for label in labels}
