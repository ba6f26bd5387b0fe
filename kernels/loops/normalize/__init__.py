"""The normalize loop: each line along an axis is measured, and then rewritten."""
