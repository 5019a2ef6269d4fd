"""The fixtures that live tests share."""

import os
import signal

import pytest
from harness.cluster import Cluster
from harness.group import Group
from harness.plugin import brokers_with_plugin
from harness.proxy import Proxy

BOOTSTRAP = "STICKYRACK_BOOTSTRAP"


def pytest_configure(config):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Parallel workers share one cluster, which they find in the environment that they inherit.
    if config.getoption("numprocesses") and BOOTSTRAP not in os.environ:
        brokers = brokers_with_plugin().__enter__()
        config.add_cleanup(brokers.__exit__)
        os.environ[BOOTSTRAP] = brokers.bootstrap


def pytest_collection_modifyitems(items):
    """These take minutes, and the other workers would end up waiting for them."""
    slowest = ("test_one_deck_of_faults", "test_the_starter_in_a_fat_jar", "test_scenarios")
    items.sort(key=lambda item: not item.name.startswith(slowest))


@pytest.fixture(scope="session")
def bootstrap():
    """The address of the cluster that the whole run shares. No test may stop its brokers."""
    if BOOTSTRAP in os.environ:
        yield os.environ[BOOTSTRAP]
    else:
        with brokers_with_plugin() as brokers:
            yield brokers.bootstrap


@pytest.fixture(scope="session")
def cluster(bootstrap):
    return Cluster(bootstrap)


@pytest.fixture
def proxy(bootstrap):
    """For a consumer in the test's own process. Member programs take theirs from `group.proxy`."""
    with Proxy(bootstrap) as proxy:
        yield proxy


@pytest.fixture
def group(cluster, tmp_path):
    """A new consumer group on the shared cluster."""
    with Group(cluster, tmp_path) as group:
        yield group
    for topic in group.topics:
        cluster.delete_topic(topic)
