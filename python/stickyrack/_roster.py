"""The attached consumers of this process, for metrics."""

import itertools
import threading
import weakref
from collections.abc import Iterator
from typing import Protocol

from ._member import Ending


class Member(Protocol):
    group_id: str
    ended: Ending

    def metrics(self) -> list[tuple[str, str, str | None, float]]: ...


_lock = threading.Lock()
_client_ids: weakref.WeakKeyDictionary[Member, str] = weakref.WeakKeyDictionary()


def enlist(member: Member, client_id: object) -> None:
    """Consumers often share the client's default id, and no two series may have equal labels."""
    with _lock:
        taken = {label for other, label in _running() if other.group_id == member.group_id}
        numbered = (f"{client_id}#{number}" for number in itertools.count(2))
        labels = itertools.chain([str(client_id)], numbered)
        _client_ids[member] = next(label for label in labels if label not in taken)


def samples() -> Iterator[tuple[str, dict[str, str], float]]:
    """Each has a name, labels and a value. Any thread may call it."""
    with _lock:
        running = _running()
    for member, client_id in running:
        for name, _, cause, value in member.metrics():
            labels = {"group": member.group_id, "client_id": client_id}
            yield name, labels if cause is None else {**labels, "cause": cause}, value


def _running() -> list[tuple[Member, str]]:
    return [(member, label) for member, label in _client_ids.items() if not member.ended.done()]
