"""From a suite to its cases, starting at `expand.plan_cases`.

Nothing here allocates an array, compiles a kernel or imports the user's code.
"""
