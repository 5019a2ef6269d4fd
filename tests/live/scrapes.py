"""What the scrape tests of all languages share: a Prometheus page, against docs/monitoring.md."""

import re
import urllib.request

from harness.base import DEADLINE_S, ROOT

PAGE = (ROOT / "docs/monitoring.md").read_text()
NAMES = set(re.findall(r"`(stickyrack_\w+)`", PAGE))
_CAUSES_SECTION = PAGE.split("\n## Causes\n")[1].split("\n## ")[0]
CAUSES = {"unknown", *re.findall(r"^\| `(?!cause`)(\w+)` \|", _CAUSES_SECTION, re.MULTILINE)}
BY_CAUSE = "stickyrack_rebalances_total"


def fetch(url):
    with urllib.request.urlopen(url, timeout=DEADLINE_S) as reply:
        return reply.read().decode()


def consumers(text, group_id):
    """For each client id in the group, its values by name. Those of `BY_CAUSE` are a dict.

    It fails on a series that appears twice, or whose type does not go with its name.
    """
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE))
    found = {}
    for name, pairs, value in re.findall(r"^(stickyrack_\w+)\{(.*)\} (\S+)", text, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', pairs))
        kind = types.get(name) or types[name.removesuffix("_total")]
        assert kind == ("counter" if name.endswith("_total") else "gauge"), name
        if labels["group"] == group_id:
            values, key = found.setdefault(labels["client_id"], {}), name
            if name == BY_CAUSE:
                values, key = values.setdefault(name, {}), labels["cause"]
            assert key not in values, f"{name} appears twice with {labels}"
            values[key] = float(value)
    return found


def check_member(values, *, held, remote=None, off_leader=None):
    """One entry of `consumers`, for a healthy member that has joined and holds so many."""
    assert set(values) == NAMES
    assert set(values[BY_CAUSE]) == CAUSES
    wanted = {"held": held, "remote": remote, "off_leader": off_leader, "lost_total": 0}
    for name, count in wanted.items():
        assert count is None or values[f"stickyrack_partitions_{name}"] == count, (name, values)
    assert values[BY_CAUSE]["started"] == 1
    last_s = values["stickyrack_last_rebalance_seconds"]
    assert 0 <= last_s <= values["stickyrack_rebalance_seconds_total"]
    assert values["stickyrack_last_rebalance_age_seconds"] >= 0
