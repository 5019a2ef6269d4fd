"""The group file that a leader writes."""

import contextlib
import logging
import os
import uuid
from pathlib import Path

from ._errors import InvalidOptionError

log = logging.getLogger("stickyrack")


def group_file_path(option: object) -> Path | None:
    if not isinstance(option, str | os.PathLike | None):
        raise InvalidOptionError(f"group_file must be a path, not {option!r}")
    return None if option is None else Path(option)


def write_group_file(path: Path, text: str) -> None:
    """A reader sees a whole file or the one before. A failure must not fail the rebalance."""
    draft = Path(f"{path}.{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except (OSError, ValueError) as error:
        log.warning("could not write the group file %r: %s", str(path), error)
        with contextlib.suppress(OSError, ValueError):
            draft.unlink()
