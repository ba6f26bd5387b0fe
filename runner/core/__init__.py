"""What every stage shares: result records, statistics, units, errors, and access to the kernels."""
