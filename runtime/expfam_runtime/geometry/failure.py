"""The error of a numerical search that does not arrive."""


class ConvergenceError(ValueError):
    """A solver did not reach its accuracy at any precision."""
