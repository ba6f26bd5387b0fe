"""Other libraries, each one adapter from op names to that library's best idiomatic call."""

from qrun.runner.peers import torch_quantization
from qrun.runner.peers.ggml_peer import GGML
from qrun.runner.peers.numpy_peer import NUMPY
from qrun.runner.peers.peer import Peer
from qrun.runner.peers.torch_peer import TORCH as _TORCH

TORCH = Peer(
    "torch",
    "torch",
    (*_TORCH.ops, *torch_quantization.OPS),
    lambda op, *rest: (torch_quantization if op in torch_quantization.OPS else _TORCH).bind(
        op, *rest
    ),
    refusal=torch_quantization.refusal,
)
PEERS: dict[str, Peer] = {peer.name: peer for peer in (NUMPY, TORCH, GGML)}
