"""ggml's reference quantizers: the plain C that its versions for each CPU must agree with."""

from dataclasses import replace
from functools import partial

from qrun.runner.peers import ggml_peer

PEER = replace(
    ggml_peer.PEER,
    name="ggml_reference",
    ops=("quantize",),
    bind=partial(ggml_peer.bind, is_reference=True),
    is_default=False,
)
