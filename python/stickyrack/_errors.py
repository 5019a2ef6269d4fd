"""The errors that stickyrack raises. The native module makes them with `from_code`."""

from typing import ClassVar


class StickyrackError(Exception):
    """The base of every stickyrack error. `code` is the same in every language."""

    code: ClassVar[str]


class InvalidOptionError(StickyrackError, ValueError):
    """An option is unknown, has a bad value, or is one that the strategy cannot honour."""

    code = "invalid_option"


class InvalidInputError(StickyrackError, ValueError):
    """An argument has the wrong type or content. The message names the place."""

    code = "invalid_input"


class LimitExceededError(StickyrackError, ValueError):
    """The group has more members, partitions or subscriptions than stickyrack accepts."""

    code = "limit_exceeded"


class ClosedError(StickyrackError):
    """The object was used after it was closed."""

    code = "closed"


class InternalError(StickyrackError):
    """A bug in stickyrack."""

    code = "internal"


_BY_CODE = {error.code: error for error in StickyrackError.__subclasses__()}
# Tracebacks and pickles should have the name that users import.
for _error in (StickyrackError, *_BY_CODE.values()):
    _error.__module__ = "stickyrack"


def from_code(code: str, message: str) -> StickyrackError:
    return _BY_CODE[code](message)
