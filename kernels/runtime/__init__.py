"""What every loop shares: the compile cache, the struct layouts, and the way into compiled code.

The modules directly in this folder are plain Python.
"""
