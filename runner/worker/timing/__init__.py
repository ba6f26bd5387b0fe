"""Timing implementations in paired rounds."""
