"""Traced vector IR that every loop shares: a kernel's arguments, and the copy kernel."""
