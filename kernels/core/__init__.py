"""Plain Python that every layer shares: dtypes, files, errors and the thread limit."""
