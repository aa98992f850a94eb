"""The two ways in which rlx stops with a message and no traceback."""


class InputError(ValueError):
    """A mistake in what the user gave. The message names the file or key and the cause. Exit status 2."""


class RunError(RuntimeError):
    """A failure during the work whose cause is known, such as a full disk. Exit status 1."""
