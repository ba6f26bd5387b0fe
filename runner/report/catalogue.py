"""The op records as a table, for `qrun ops` and docs/ops.md."""

from qrun.runner.core.kernels import FLOATS, INTEGERS, OPS, REQUIRED, BuiltinOp
from qrun.runner.peers import PEERS

HEADINGS = ["op", "inputs", "computes", "dtypes", "parameters", "ULP", "peers"]


def _dtypes(op: BuiltinOp) -> str:
    text = " ".join(op.dtypes)
    for name, group in (
        ("floats", FLOATS),
        ("integers", INTEGERS),
        ("signed", [n for n in INTEGERS if n[0] == "i"]),
    ):
        text = text.replace(" ".join(group), name)
    return text.replace(" ", ", ")


def _parameters(op: BuiltinOp) -> str:
    names = [name if value == REQUIRED else f"{name}={value}" for name, value in op.params.items()]
    return ", ".join(["axis", *names] if op.takes_axis else names)


def catalogue() -> list[list[str]]:
    return [
        [
            op.name,
            str(op.inputs),
            op.summary,
            _dtypes(op),
            _parameters(op),
            f"{op.ulps:g}" if "float32" in op.dtypes and op.ulps else "",
            ", ".join(
                peer.name for peer in PEERS.values() if peer.is_default and op.name in peer.ops
            ),
        ]
        for op in OPS.values()
    ]
