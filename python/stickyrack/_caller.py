"""What the circumstances of a call say about the records in hand."""

import inspect
import sys
import threading


def is_exception_in_flight() -> bool:
    """True inside `except`, and in a `finally` or an `__exit__` that an exception is passing."""
    return sys.exc_info()[1] is not None


def is_interrupting() -> bool:
    """Whether the caller is a signal handler or runs at exit, with work perhaps half done.

    A signal handler is known by its argument, which is the frame that it interrupted.
    """
    if not threading.current_thread().is_alive():
        return True
    frame = inspect.currentframe()
    while frame and (interrupted := frame.f_back):
        names, rest, _, values = inspect.getargvalues(frame)
        arguments = [values.get(name) for name in names]
        if rest and isinstance(values.get(rest), tuple):
            arguments += values[rest]
        if any(argument is interrupted for argument in arguments):
            return True
        frame = interrupted
    return False
