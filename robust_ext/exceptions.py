"""The warnings and errors that the library raises."""


class RobustWarning(UserWarning):
    """The base of every warning from this library."""


class ConvergenceWarning(RobustWarning):
    """A sampler spent its effort without reaching the quality asked for."""


class BatchWarning(RobustWarning):
    """Some of a batch's fits failed, or fell short of convergence."""
