"""The logs of a run: one file of JSON lines for each member, and the harness's own."""

import json
from pathlib import Path
from typing import Any

from harness.base import Partition, now_ms

Event = dict[str, Any]

JOURNAL = "journal.jsonl"
MEMBER_SUFFIX = ".events"


def partitions_of(event: Event) -> set[Partition]:
    return {(topic, number) for topic, number in event["partitions"]}


def read_lines(path: Path, start: int = 0) -> tuple[list[bytes], int]:
    """The whole lines from byte `start` on, and the byte after them."""
    with path.open("rb") as file:
        file.seek(start)
        data = file.read()
    whole = data[: data.rfind(b"\n") + 1]
    return whole.splitlines(), start + len(whole)


def read_events(path: Path) -> list[Event]:
    return [json.loads(line) for line in read_lines(path)[0]]


class Journal:
    """What the harness did and saw, which the checker needs beside the members' logs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        (folder / JOURNAL).touch()

    def write(self, event: str, **fields: object) -> None:
        with (self.folder / JOURNAL).open("a") as file:
            print(json.dumps({"event": event, "t": now_ms(), **fields}), file=file)
