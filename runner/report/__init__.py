"""From an analysis to bytes. The same results always give the same bytes."""
