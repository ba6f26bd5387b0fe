"""A worker as a process: its pipes, its signs of life, and what it must not leave behind."""
