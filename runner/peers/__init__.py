"""Peers: other libraries that are timed beside qrun's kernels, each by its best idiomatic call.

To add one, write a file `NAME_peer.py` in this folder that defines `PEER`; peer.py has an example.
No other code lists the peers. If it is timed by default, add its name to its ops' rows in the table
in docs/ops.md, as `qrun ops` shows them.
"""

import importlib
import pkgutil

from qrun.runner.peers.peer import Peer

_found = [
    importlib.import_module(module.name).PEER
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    if module.name.endswith("_peer")
]
PEERS: dict[str, Peer] = {peer.name: peer for peer in sorted(_found, key=lambda p: p.rank)}
