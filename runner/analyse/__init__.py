"""From results to ratios, verdicts and findings. These are typed values; report/ words them."""
