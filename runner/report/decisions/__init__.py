"""The words for analyse/decisions/. section.py puts them together."""
