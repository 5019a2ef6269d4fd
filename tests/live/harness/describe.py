"""`stickyrack describe`, from outside."""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness.base import DEADLINE_S, ROOT, wait_for

COMMAND = (str(ROOT / "target/release/stickyrack"), "describe")
# A busy machine must not look like a dead broker.
PATIENT = ("--timeout", str(int(DEADLINE_S * 500)))


def run(bootstrap: str, *flags: object, sample_ms: int = 0) -> subprocess.CompletedProcess[str]:
    arguments = ["--bootstrap-server", bootstrap, "--sample", sample_ms, *PATIENT, *flags]
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False
    )


def report(bootstrap: str, *flags: object, sample_ms: int = 0) -> dict[str, Any]:
    result = run(bootstrap, "--json", *flags, sample_ms=sample_ms)
    assert result.returncode == 0, result.stderr
    return dict(json.loads(result.stdout))


def one(bootstrap: str, group: str, *flags: object, sample_ms: int = 0) -> dict[str, Any]:
    [found] = report(bootstrap, "--group", group, *flags, sample_ms=sample_ms)["groups"]
    return dict(found)


class Watch:
    """`--watch` as a context manager, which is entered once the first look has been taken."""

    def __init__(self, output: Path, bootstrap: str, *flags: object) -> None:
        self._output, self._log = output, output.with_suffix(".log")
        self._arguments = ["--bootstrap-server", bootstrap, "--watch", *PATIENT, *map(str, flags)]

    def __enter__(self) -> "Watch":
        with self._output.open("wb") as output, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*COMMAND, *self._arguments], stdout=output, stderr=log
            )
        try:
            wait_for(lambda: "watching" in self.log(), lambda: f"the first look: {self.log()}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()

    def log(self) -> str:
        return self._log.read_text()

    def text(self) -> str:
        assert self._process.poll() is None, self.log()
        return self._output.read_bytes().rpartition(b"\n")[0].decode()

    def changes(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.text().splitlines()]
