"""Called from C only: see src/autocorrelation.pxd."""
