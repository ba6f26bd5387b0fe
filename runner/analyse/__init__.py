"""From results to ratios, verdicts and recommendations. All of it is pure."""
