"""A short soak, and proof that its checks can fail."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import soak
from harness.memory import MIB, trend

LIVE = Path(__file__).parent


@pytest.mark.long
def test_one_deck_of_faults(tmp_path):
    soak.run(tmp_path, minutes=0, seed=1)


def test_the_checker_catches_a_leader_that_skips_the_handover(group):
    group.create_topic(6)
    group.produce()
    reckless = [sys.executable, str(LIVE / "members/python/reckless.py")]
    group.join("aiokafka", program=reckless, stock=True, strategy="roundrobin")
    group.join("kafka-python", revoke_ms=5000)
    group.join("kafka-python")
    result = subprocess.run(
        [sys.executable, "-m", "harness.checker", group.journal.folder],
        cwd=LIVE,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "overlap: " in result.stdout


def test_memory_may_warm_up_but_not_keep_growing():
    assert trend("warming", [min(50 + 5 * step, 100) * MIB for step in range(40)]).flat
    assert not trend("leaking", [(100 + step) * MIB for step in range(40)]).flat
