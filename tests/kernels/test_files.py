"""A cache file gives back exactly what was written, or nothing."""

from qrun.kernels.core.files import read_verified, write_verified


def test_any_flipped_bit_or_truncation_is_noticed(tmp_path):
    path = tmp_path / "new folder" / "entry"
    assert read_verified(path) is None
    write_verified(path, b"two\nlines")
    assert read_verified(path) == b"two\nlines"
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = bytearray(whole)
        flipped[place] ^= 1 << place % 8
        for damaged in (flipped, whole[:place]):
            path.write_bytes(damaged)
            assert read_verified(path) is None
