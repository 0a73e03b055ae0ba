"""The failures that sslm reports by name. Every part may import this module."""


class InputError(ValueError):
    """A mistake in what the user gave. The message names the place and the fix; the command exits 2."""


class ConvergenceError(RuntimeError):
    """No back end solved a problem to its tolerance."""
