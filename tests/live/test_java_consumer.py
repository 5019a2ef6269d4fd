"""StickyrackConsumer through its own API. `stock` is Kafka's class with our assignor."""

import pytest
from java_programs import CLEAN, main_class, perform

long = pytest.mark.long
both_versions = pytest.mark.parametrize("version", [pytest.param("oldest", marks=long), "newest"])


@pytest.fixture
def scene(group):
    def play(version, *arguments, **layout):
        return perform(group, 2, main_class("Scenes", version), *arguments, **layout)

    return play


@pytest.mark.parametrize(
    ("version", "commit"),
    [
        ("newest", "auto"),
        ("oldest", "sync"),
        pytest.param("oldest", "auto", marks=long),
        pytest.param("newest", "sync", marks=long),
        pytest.param("oldest", "async", marks=long),
        pytest.param("newest", "async", marks=long),
        pytest.param("oldest", "transactions", marks=long),
        pytest.param("newest", "transactions", marks=long),
    ],
)
def test_twenty_joins_and_leaves_repeat_and_miss_nothing_with_no_listener(group, version, commit):
    assert perform(group, 12, main_class("ChurningConsumers", version), commit) == CLEAN


@long
def test_the_assignor_alone_repeats_records_in_the_same_churn(group):
    assert perform(group, 12, main_class("ChurningConsumers"), "assignor-only")["repeated"] > 0


@pytest.mark.parametrize(
    ("version", "options"),
    [
        ("oldest", "listener"),
        ("newest", "listener manual"),
        # This close gives its commit two seconds, which a busy machine may overrun.
        pytest.param("newest", "options", marks=long),
        pytest.param("oldest", "", marks=long),
        pytest.param("newest", "", marks=long),
        pytest.param("oldest", "unsubscribe", marks=long),
        pytest.param("newest", "unsubscribe", marks=long),
    ],
)
def test_leaving_during_a_join_commits_all_and_does_not_throw(scene, version, options):
    assert scene(version, "leaveDuringJoin", *options.split()) == {"committed": 40}


@long
def test_kafkas_own_class_throws_there(scene):
    assert scene("newest", "leaveDuringJoin", "listener", "stock") == {
        "threw": True,
        "committed": 0,
    }


@both_versions
def test_commits_go_on_during_a_join(scene, version):
    seen = scene(version, "commitDuringJoin")
    assert seen == {"sync": 10, "async": 20, "callback": "1 null", "joined": False}


@both_versions
def test_closing_after_an_exception_commits_only_finished_records(scene, version):
    assert scene(version, "throwInBatch") == {"lost": 0}


@long
def test_kafkas_own_class_loses_the_rest_of_that_batch(scene):
    assert scene("newest", "throwInBatch", "stock")["lost"] > 0


@both_versions
def test_nothing_is_read_until_the_assigned_callback_has_succeeded(scene, version):
    assert scene(version, "failInAssigned") == {"heard": ["assigned 2", "no state", "assigned 2"]}


@both_versions
@pytest.mark.parametrize(
    "replicas", [[[1], [1]], pytest.param([[2, 1], [3, 1]], marks=long)], ids=["leader", "follower"]
)
def test_a_gained_partition_does_not_wait_for_an_idle_fetch(scene, version, replicas):
    """Either way both partitions are read from broker 1."""
    assert scene(version, "gainBesideIdleFetch", "az-a", replicas=replicas) == {"position": 2}


@both_versions
def test_the_metrics_count_causes_lost_partitions_and_failed_commits(scene, version):
    assert scene(version, "overrunThePollInterval") == {
        "started": 1,
        "stalled": 1,
        "application": 1,
        "stickyrack_partitions_lost_total": 2,
        "stickyrack_commit_failures_total": 1,
    }


def test_the_applications_pause_outlasts_a_join_and_ours_does_not(scene):
    assert scene("newest", "pauseThroughJoin") == {"paused": [0]}


@both_versions
def test_a_deleted_topic_does_not_hold_up_the_rebalance(scene, version):
    assert scene(version, "deleteTopic") == {"held": 2}


@pytest.mark.parametrize(
    ("version", "kind"), [("oldest", "static"), ("newest", "static"), ("newest", "kip-848")]
)
def test_a_static_member_retires_for_good_and_a_kip_848_one_just_closes(scene, version, kind):
    assert scene(version, "retire", kind) == {"later": 0, "members": 0, "committed": 10}


@long
@pytest.mark.parametrize(
    "version", ["3.5.2", "3.6.2", "3.7.2", "3.8.1", "3.9.1", "4.0.1", "4.1.1", "4.2.1", "4.3.1"]
)
@pytest.mark.parametrize(
    ("arguments", "seen"),
    [
        ("leaveDuringJoin listener", {"committed": 40}),
        ("gainBesideIdleFetch az-a", {"position": 2}),
    ],
    ids=["leave", "gain"],
)
def test_every_minor_version_between_has_the_private_parts_that_we_use(
    scene, version, arguments, seen
):
    assert scene(version, *arguments.split(), replicas=[[1], [1]]) == seen
