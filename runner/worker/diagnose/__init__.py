"""Evidence of why a user's function is slow, gathered off the clock once it has passed its check."""
