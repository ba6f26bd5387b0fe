"""The reduce loop: each result combines the input's elements along some axes."""
