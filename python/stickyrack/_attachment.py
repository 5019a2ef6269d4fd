"""What both adapters do in `attach`: check the client, and hand back the counters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection

from ._errors import InvalidInputError, InvalidOptionError
from ._member import Ending, Member
from ._options import MemberOptions


class Attachment:
    """What `attach` returns."""

    def __init__(self, member: Member, schedule_retire: Callable[[], None]) -> None:
        self._member = member
        self._schedule_retire = schedule_retire

    def stats(self) -> dict[str, float]:
        """This consumer's counters. Any thread may call it."""
        return self._member.stats()

    def retire(self) -> Ending:
        """Hands the partitions over while the consumer reads on, and then leaves the group.

        It returns at once, so a signal handler or another thread may call it. The result is a
        `concurrent.futures.Future` that can also be awaited. It is done when the member has left.
        """
        self._schedule_retire()
        return self._member.ended


def make_member(group_id: str | None, migrating: bool, options: MemberOptions) -> Member:
    if not isinstance(migrating, bool):
        raise InvalidOptionError(f"migrating must be True or False, not {migrating!r}")
    return Member(group_id, options)


def check_version(client: str, version: str, supported: Collection[str]) -> None:
    """`supported` has major.minor versions: an adapter relies on the client's private parts."""
    if ".".join(version.split(".")[:2]) not in supported:
        known = " and ".join(f"{release}.x" for release in supported)
        raise InvalidInputError(f"stickyrack supports {client} {known}, and this is {version}")


def check_shape(client: str, subject: object, needs: str) -> None:
    """Refuses a fork or a patched client. `needs` has names, with a method's parameters."""
    for need in needs.split():
        name, is_method, parameters = need.rstrip(")").partition("(")
        fits = hasattr(subject, name)
        if fits and is_method:
            found = inspect.signature(getattr(subject, name)).parameters
            fits = ",".join(key for key in found if key != "self") == parameters
        if not fits:
            owner = subject if isinstance(subject, type) else type(subject)
            raise InvalidInputError(
                f"stickyrack does not know this build of {client}: {owner.__name__} has no {need}"
            )
