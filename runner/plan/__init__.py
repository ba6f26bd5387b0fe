"""From a suite to its cases. Nothing here allocates an array or compiles a kernel."""
