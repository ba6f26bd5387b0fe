"""The user's code: importing it, compiling it, and knowing what it depends on."""
