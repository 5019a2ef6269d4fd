"""What is particular to Java in ordered workers and balance by load. The scenes share one JVM."""

import pytest
from harness.brokers import Brokers
from harness.cluster import Cluster
from harness.group import Group
from java_programs import main_class, perform

STOPPED = {"end": "returned", "handled": ["0@2", "0@0"], "committed": 1, "members": 0}
NO_TRANSACTIONS = "workers cannot be used with transactions"
SCENES = {
    "retries": {
        "flaky": ["0", "0", "0", "2"],
        "dead": ["bad java.io.IOException: no"],
        "end": "returned",
    },
    "finalError": {
        "end": "IOException",
        "committed": 1,
        "position": 1,
        "successor": ["0@1", "0@3"],
    },
    "seekBack": {"before": 3, "after": 1},
    "stop:retire": STOPPED,
    "stop:wakeup": STOPPED,
    "stop:interrupt": STOPPED | {"end": "InterruptedException"},
    "stop:eager": STOPPED,
    "slowHandover": {"meanwhile": [6, 8], "lost": [], "repeated": 0},
    "slowEagerHandover": {"repeated": 0},
    "evicted": {"lost": 6, "committed": 0, "runs of the slow key": 1, "at last": 2},
    "keys:bytes": {"started": [0, 2, 5]},
    "keys:opaque": {"started": [0, 2, 5]},
    "refusals": {
        "assigned": "workers need a consumer that has subscribed",
        "transactional": NO_TRANSACTIONS,
        "in a handler": ["this consumer has workers already", NO_TRANSACTIONS],
    },
    "load": {"repeated": 0},
}
# Between them they use every private part of Kafka's that workers do.
PRIVATE_PARTS = ["finalError", "stop:retire", "keys:opaque"]
BETWEEN = ["3.5.2", "3.6.2", "3.7.2", "3.8.1", "3.9.1", "4.0.1", "4.1.1", "4.2.1", "4.3.1"]


@pytest.mark.parametrize(
    ("version", "names"),
    [
        pytest.param("newest", [*SCENES], id="newest"),
        pytest.param("oldest", PRIVATE_PARTS, id="oldest"),
        pytest.param("oldest", [*SCENES], id="oldest-all", marks=pytest.mark.long),
        *(pytest.param(it, PRIVATE_PARTS, id=it, marks=pytest.mark.long) for it in BETWEEN),
    ],
)
def test_each_scene_ends_as_it_should(group, version, names):
    seen = perform(group, 6, main_class("WorkerScenes", version), *names)
    assert seen == {name: SCENES[name] for name in names}


@pytest.mark.long
def test_a_broker_that_refuses_the_metadata_still_gets_the_offset(tmp_path):
    with (
        Brokers(1, settings={"offset.metadata.max.bytes": 4}) as brokers,
        Group(Cluster(brokers.bootstrap), tmp_path) as group,
    ):
        seen = perform(group, 6, main_class("WorkerScenes"), "finalError", replicas=1)
    assert seen["finalError"]["committed"] == 1
    assert sorted(seen["finalError"]["successor"]) == ["0@1", "0@2", "0@3", "0@4"]
