"""Tail probabilities and quantiles of the distance. For compiled code only."""
