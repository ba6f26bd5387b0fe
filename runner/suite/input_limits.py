"""How large a suite may be. docs/suites.md states these limits."""

MAX_FILE_BYTES = 2 * 2**20
MAX_DEPTH = 32
MAX_NODES = 250_000  # with aliases expanded
MAX_CASES = 1_000_000
MAX_INTEGER = 2**63 - 1
MAX_AXES = 32
MAX_FORMULA = 200  # characters
