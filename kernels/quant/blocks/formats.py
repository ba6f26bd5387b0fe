"""The formats. A new one that fits a rule is one more entry here."""

from difflib import get_close_matches
from functools import lru_cache

from qrun.kernels.quant.affine.targets import TARGETS
from qrun.kernels.quant.blocks.format import (
    BitPlane,
    BlockFormat,
    CodeDescent,
    InversePeak,
    LevelSearch,
    Magnitude,
    Peak,
    PeakSearch,
    PowerOfTwo,
    Rounding,
    Span,
    SpanSearch,
    Trits,
    interleaved,
)

HALF = "<f2"
NIBBLES = interleaved("codes", 4, 16)
FIFTH_BITS = interleaved("high", 1, 1)
BYTES = interleaved("codes", 8, 1)
PAIRS = interleaved("codes", 2, 32)
HIGH_BITS = interleaved("high", 1, 32)
IQ4_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
FP4_LEVELS = tuple(sign * size for sign in (1, -1) for size in (0, 1, 2, 3, 4, 6, 8, 12))


def _locate_six_bits(i: int, is_top: bool) -> tuple[int, int]:
    """Groups 0 to 3 have a byte each, whose top bits are those of the group four on."""
    kind, group = divmod(i, 8)
    if group < 4:
        return 4 * kind + group, 4 * is_top
    return (4 * kind + group - 4, 6) if is_top else (group + 4, 4 * kind)


def _locate_trit(i: int) -> tuple[int, int]:
    first, byte, width = (0, 0, 32) if i < 160 else (160, 32, 16) if i < 240 else (240, 48, 4)
    return byte + (i - first) % width, (i - first) // width


SIX_BITS = (
    BitPlane("scales", 4, lambda i: _locate_six_bits(i, False)),
    BitPlane("scales", 2, lambda i: _locate_six_bits(i, True)),
)

# fmt: off
_ALL = [
    BlockFormat("f16", 1, {"value": "<u2"}, Rounding("float16"), "f16"),
    BlockFormat("bf16", 1, {"value": "<u2"}, Rounding("bfloat16"), "bf16"),
    BlockFormat("q4_0", 32, {"d": HALF, "codes": "16u1"}, Peak(), "q8_0", [NIBBLES], zero=8),
    BlockFormat("q4_1", 32, {"d": HALF, "m": HALF, "codes": "16u1"}, Span(), "q8_1", [NIBBLES]),
    BlockFormat("q5_0", 32, {"d": HALF, "high": "4u1", "codes": "16u1"}, Peak(), "q8_0",
                [NIBBLES, FIFTH_BITS], zero=16),
    BlockFormat("q5_1", 32, {"d": HALF, "m": HALF, "high": "4u1", "codes": "16u1"}, Span(), "q8_1",
                [NIBBLES, FIFTH_BITS]),
    BlockFormat("q8_0", 32, {"d": HALF, "codes": "32u1"}, Magnitude(127), "q8_0",
                [BYTES], zero=128),
    BlockFormat("q8_1", 32, {"d": HALF, "s": HALF, "codes": "32u1"}, Magnitude(127), "q8_1",
                [BYTES], zero=128),
    BlockFormat("q2_K", 256, {"scales": "16u1", "codes": "64u1", "d": HALF, "dmin": HALF},
                SpanSearch(-0.5, 15, is_squared=False), "q8_K", [PAIRS],
                groups=16, scales=[interleaved("scales", 4, 16)]),
    BlockFormat("q3_K", 256,
                {"high": "32u1", "codes": "64u1", "scales": "8u1", "top": "4u1", "d": HALF},
                CodeDescent(passes=5), "q8_K", [PAIRS, HIGH_BITS], zero=4, groups=16,
                scales=[interleaved("scales", 4, 8), interleaved("top", 2, 4)], scale_zero=32),
    BlockFormat("q4_K", 256, {"d": HALF, "dmin": HALF, "scales": "12u1", "codes": "128u1"},
                SpanSearch(-1.0, 20, is_squared=True), "q8_K", [interleaved("codes", 4, 32)],
                groups=8, scales=SIX_BITS),
    BlockFormat("q5_K", 256,
                {"d": HALF, "dmin": HALF, "scales": "12u1", "high": "32u1", "codes": "128u1"},
                SpanSearch(-0.5, 15, is_squared=True), "q8_K",
                [interleaved("codes", 4, 32), HIGH_BITS], groups=8, scales=SIX_BITS),
    BlockFormat("q6_K", 256, {"codes": "128u1", "high": "64u1", "scales": "16u1", "d": HALF},
                PeakSearch(reach=9), "q8_K",
                [interleaved("codes", 4, 64), interleaved("high", 2, 32)], zero=32,
                groups=16, scales=[interleaved("scales", 8, 1)], scale_zero=128),
    BlockFormat("q8_K", 256, {"d": "<f4", "codes": "256u1", "sums": "16<i2"}, InversePeak(127),
                None, [BYTES], zero=128),
    BlockFormat("iq4_nl", 32, {"d": HALF, "codes": "16u1"}, LevelSearch(reach=0), "q8_0",
                [NIBBLES], levels=IQ4_LEVELS),
    BlockFormat("iq4_xs", 256, {"d": HALF, "top": "2u1", "scales": "4u1", "codes": "128u1"},
                LevelSearch(reach=7), "q8_K", [NIBBLES], levels=IQ4_LEVELS, groups=8,
                scales=[interleaved("scales", 4, 1), interleaved("top", 2, 1)], scale_zero=32),
    BlockFormat("mxfp4", 32, {"e": "u1", "codes": "16u1"}, PowerOfTwo(), "q8_0",
                [NIBBLES], levels=FP4_LEVELS),
    BlockFormat("tq1_0", 256, {"codes": "52u1", "d": HALF}, Magnitude(1), "q8_K",
                Trits("codes", _locate_trit), zero=1),
    BlockFormat("tq2_0", 256, {"codes": "64u1", "d": HALF}, Magnitude(1), "q8_K", [PAIRS], zero=1),
]
# fmt: on
FORMATS = {format.name: format for format in _ALL}


def format_name(written: object) -> str:
    """Of a block format or an affine scheme, written in any case."""
    names = {known.lower(): known for known in (*FORMATS, *TARGETS)}
    if isinstance(written, str) and written.lower() in names:
        return names[written.lower()]
    nearest = get_close_matches(str(written).lower()[:40], names, n=1)
    hint = f"did you mean {names[nearest[0]]!r}? " if nearest else ""
    raise ValueError(
        f"unknown format {written!r}; {hint}the formats are {', '.join(names.values())}"
    )


@lru_cache(maxsize=256)
def is_affine(written: object) -> bool:
    return format_name(written) in TARGETS


def find_format(written: object) -> BlockFormat:
    if (name := format_name(written)) not in FORMATS:
        raise ValueError(f"{name} is an affine scheme, and this takes ggml's block formats")
    return FORMATS[name]


def partner_of(format: BlockFormat) -> BlockFormat:
    if format.partner is None:
        raise ValueError(f"{format.name} has no partner format, and so no dot product")
    return FORMATS[format.partner]
