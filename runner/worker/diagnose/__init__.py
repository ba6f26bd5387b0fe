"""Evidence of why a user's function is slow, gathered off the clock after its check."""
