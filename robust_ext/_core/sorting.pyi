"""Called from C only: see src/sorting.pxd."""
