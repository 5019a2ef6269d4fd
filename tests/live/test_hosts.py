"""Machines are balanced, and not only the consumers on them."""

import json
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack

from harness.base import ROOT
from harness.member import CLIENTS

POD = ROOT / "tests/live/members/node/pod.js"


def test_a_third_pod_of_four_consumers_gets_its_share_of_eight_partitions(group):
    topic = group.create_topic(8)

    def loads(pods):
        description = group.describe()
        counts = Counter()
        for seat in description.seats:
            counts[seat.client_id] += len(seat.partitions)
        is_settled = description.stable and len(description.seats) == 4 * pods
        return is_settled and counts.total() == 8 and sorted(counts.values())

    with ExitStack() as pods:
        for count, expected in ((1, [8]), (2, [4, 4]), (3, [2, 3, 3])):
            command = ["node", POD, group.cluster.bootstrap, group.id, topic, f"pod-{count}"]
            pods.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            assert group.wait_for(lambda: loads(count), "the pods to settle") == expected  # noqa: B023


def test_every_client_is_on_its_machines_host_by_default(group, tmp_path):
    group.create_topic(len(CLIENTS))
    group.defaults["group_file"] = tmp_path / "group.json"
    for client in CLIENTS:
        group.start(client)
    group.settle()

    def hosts():
        members = json.loads((tmp_path / "group.json").read_text())["members"]
        return len(members) == len(CLIENTS) and {member.get("host") for member in members}

    assert group.wait_for(hosts, "the leader's group file") == {socket.gethostname()}
