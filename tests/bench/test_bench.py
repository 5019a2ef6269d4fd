"""The benchmark runs and reports what it should. Nothing here depends on a measured time."""

import json
import subprocess

import pytest
from matches import MATCHES, ROOT, RUNNERS
from runner import Runner, TooSlowError


def test_each_language_reaches_the_same_quality_and_no_peer_a_better_one():
    command = ["ci/bench", "--json", "--workload", "typical", "--seconds", "0.01", "--starts=1"]
    printed = subprocess.check_output([*command, "--side", "java", "python", "node"], cwd=ROOT)
    rows = [row for row in json.loads(printed) if row["table"] == row["side"]]

    assert [row["side"] for row in rows] == ["java", "python", "node"]
    for row in rows:
        ours, theirs = row["ours"], row["theirs"]
        assert row["ratio"] == theirs["ms"] / ours["ms"]
        assert ours["quality"] == rows[0]["ours"]["quality"]
        assert ours["quality"]["moved"] >= 8
        assert ours["quality"]["rounds"] == 2
        assert ranks(ours) <= ranks(theirs)


def ranks(outcome):
    return [outcome["quality"][rank] for rank in ("balance", "remote", "off_leader")]


def test_a_call_past_the_limit_is_ended(tmp_path):
    never_answers = ["sh", "-c", "read request; echo {}; read more"]
    with Runner(never_answers, "stuck", tmp_path) as runner, pytest.raises(TooSlowError):
        runner.play({}, generation=1, limit_seconds=0.05)


def test_a_runner_that_dies_is_an_error_and_not_a_lower_bound(tmp_path):
    dies = ["sh", "-c", "read request; echo {}"]
    with Runner(dies, "broken", tmp_path) as runner, pytest.raises(EOFError, match="broken"):
        runner.play({}, generation=1, limit_seconds=60)


def test_the_page_has_a_place_for_each_comparison():
    page = (ROOT / "docs/benchmarks.md").read_text()
    for match in MATCHES:
        assert match.side in RUNNERS
        assert f"<!-- ci/bench: {match.table} -->" in page
