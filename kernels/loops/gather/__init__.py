"""The gather loop: indices pick slices along an axis."""
