"""Plain Python: what a benchmark knows of each op. Nothing here compiles or dispatches."""
