"""The thread that passes on the runner's notices, and keeps the schedule of commits."""

import threading
from time import monotonic

from .. import _native
from .._group_file import write_group_file
from .._member import Ending, log, log_joined, log_line
from .inbox import Inbox
from .ledger import Ledger
from .settings import Settings

_LEAST_COMMIT_GAP_S = 0.01


class Relay:
    def __init__(
        self, runner: _native.Runner, settings: Settings, inbox: Inbox, ledger: Ledger
    ) -> None:
        self.group_id = settings.group_id
        self.ended = Ending()
        self._runner = runner
        self._group_file = settings.group_file
        self._commit_gap_s = max(settings.commit_gap_s, _LEAST_COMMIT_GAP_S)
        self._inbox = inbox
        self._ledger = ledger
        threading.Thread(target=self._run, name="stickyrack-relay", daemon=True).start()

    def metrics(self) -> list[tuple[str, str, str | None, float]]:
        return self._runner.metrics()

    def _run(self) -> None:
        commit_at = monotonic() + self._commit_gap_s
        while not self._inbox.has_ended:
            try:
                if monotonic() >= commit_at:
                    commit_at = monotonic() + self._commit_gap_s
                    self._ledger.commit_on_time()
                match self._runner.next_notice(commit_at - monotonic()):
                    case ("wake", _):
                        self._inbox.stir()
                    case ("turn", _):
                        self._inbox.on_turn()
                    case ("committed", (token, code)):
                        self._ledger.committed(token, code)
                    case ("log", (line, warns)):
                        log_line(self.group_id, line, warns)
                    case ("joined", facts):
                        log_joined(self.group_id, *facts)
                    case ("group_file", (text,)) if self._group_file:
                        write_group_file(self._group_file, text)
                    case ("ended", _):
                        self._end()
            except Exception:
                # Such as a log filter's. Commits and handovers wait for this thread.
                log.exception("group %r: a notice of the member was dropped", self.group_id)

    def _end(self) -> None:
        self._ledger.fail_all()
        self._inbox.has_ended = True
        self._inbox.stir()
        self.ended.set_result(None)
