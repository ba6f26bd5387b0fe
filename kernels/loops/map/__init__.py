"""The map loop: each result is a formula of the inputs' elements at the same position."""
