"""Other libraries, each one adapter from op names to that library's best idiomatic call."""

from qrun.runner.peers.ggml_peer import GGML
from qrun.runner.peers.numpy_peer import NUMPY
from qrun.runner.peers.peer import Peer
from qrun.runner.peers.torch_peer import TORCH

PEERS: dict[str, Peer] = {peer.name: peer for peer in (NUMPY, TORCH, GGML)}
