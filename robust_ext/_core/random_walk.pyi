"""Used from C alone."""
