"""One call of `subscribe`. Patterns, and topics to be made, take a thread that asks the cluster."""

import re
import threading
from typing import Any

from confluent_kafka import KafkaError

from .. import _native
from .._member import log_line
from .inbox import Inbox
from .settings import Settings
from .spell import failure

_LISTING_S = 15.0
_RETRY_S = 1.0
_FAILURES_A_LINE = 60
# librdkafka's patterns are POSIX's, and Python would read these as lists of letters.
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"._\-",
    "upper": "A-Z",
    "xdigit": "a-fA-F0-9",
}


class Subscription:
    def __init__(
        self, runner: _native.Runner, settings: Settings, inbox: Inbox, topics: Any
    ) -> None:
        if not isinstance(topics, list):
            raise TypeError("expected list of topic unicode strings")
        names = list(map(str, topics))
        refusal = failure(KafkaError._INVALID_ARG, "Failed to set subscription")
        if not names or not all(names):
            raise refusal
        try:
            self._patterns = [_compile(name) for name in names if name.startswith("^")]
            self._ignored = list(map(_compile, settings.ignored_topics))
        except re.error as error:
            raise refusal from error
        self._named = [name for name in names if not name.startswith("^")]
        self._topics = None if self._patterns else self._named
        self._runner = runner
        self._settings = settings
        self._inbox = inbox
        self._lock = threading.RLock()
        self._is_over = threading.Event()

    def begin(self) -> None:
        self.renew()
        if self._patterns or self._settings.creates_topics:
            threading.Thread(target=self._watch, name="stickyrack-topics", daemon=True).start()

    def renew(self) -> None:
        """It also starts a member that has failed."""
        with self._lock:
            if self._topics is not None and not self._is_over.is_set():
                self._runner.subscribe(self._topics)

    def start_member(self) -> None:
        """Even if a pattern's topics are not known yet."""
        with self._lock:
            self._runner.subscribe(self._topics or [])

    def end(self) -> None:
        with self._lock:
            self._is_over.set()

    def _watch(self) -> None:
        settings, failures, wait_s = self._settings, 0, 0.0
        while not self._is_over.wait(wait_s) and not self._inbox.has_ended:
            try:
                create = self._named if settings.creates_topics else []
                listed = self._runner.list_topics(create, _LISTING_S)
            except ConnectionError as error:
                if failures % _FAILURES_A_LINE == 0 and not self._is_over.is_set():
                    line = (
                        f"stickyrack: listing the topics failed, and will be tried again: {error}"
                    )
                    log_line(settings.group_id, line, warns=True)
                failures, wait_s = failures + 1, _RETRY_S
                continue
            failures, wait_s = 0, settings.refresh_s
            if self._patterns:
                self._topics = [*self._named, *filter(self._matches, listed)]
                self.renew()

    def _matches(self, topic: str) -> bool:
        is_ignored = any(pattern.search(topic) for pattern in self._ignored)
        return not is_ignored and any(pattern.search(topic) for pattern in self._patterns)


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\[:(\w+):\]", lambda it: _CLASSES.get(it[1], it[0]), pattern))
