"""What other operating systems say, read on any."""

import struct

import pytest

from qrun.runner.machine import caches

K, M = 2**10, 2**20


@pytest.mark.parametrize(
    ("listing", "sizes"),
    [
        (
            "hw.perflevel0.l1icachesize: 196608\nhw.perflevel0.l1dcachesize: 131072\n"
            "hw.perflevel0.l2cachesize: 12582912\nhw.perflevel1.l2cachesize: 4194304\n"
            "hw.l1icachesize: 131072\nhw.l1dcachesize: 65536\nhw.l2cachesize: 4194304\n",
            {"L1": 128 * K, "L2": 12 * M},
        ),
        (
            "hw.l1dcachesize: 32768\nhw.l2cachesize: 262144\nhw.l3cachesize: 0\n",
            {"L1": 32 * K, "L2": 256 * K},
        ),
    ],
)
def test_a_macs_caches_are_those_of_its_fast_cores(listing, sizes):
    assert caches.from_sysctl(listing) == sizes


def test_on_windows_the_first_cores_data_caches_count():
    def cache(cpus, level, size, kind):
        return struct.pack("<QQBBHIQ", cpus, 2, level, 8, 64, size, kind)

    core = struct.pack("<QQQQ", 1, 0, 1, 0)
    records = cache(3, 2, M, 0), cache(1, 1, 48 * K, 2), cache(1, 1, 64 * K, 1), cache(2, 1, K, 2)
    assert caches.from_windows(core + b"".join(records)) == {"L1": 48 * K, "L2": M}
