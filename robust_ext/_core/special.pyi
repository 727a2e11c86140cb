"""Special functions. For compiled code only."""
