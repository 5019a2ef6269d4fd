"""The Spring Boot starter, on the oldest and the newest Boot."""

import pytest
from java_programs import CLEAN, MEMBER, perform

long = pytest.mark.long
ACK_MODES = {
    "batch": [],
    "record": [],
    "time": ["ack-time=1s"],
    "count": ["ack-count=100"],
    "count_time": ["ack-time=1s", "ack-count=100"],
}
STOCK_COOPERATIVE = (
    "spring.kafka.consumer.properties.partition.assignment.strategy="
    "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
)


@pytest.fixture
def scene(group):
    def play(version, *arguments, partitions=2):
        libraries = MEMBER / ("spring-oldest" if version == "oldest" else "spring") / "target/libs"
        ours = ["spring/target/application.jar", "target/member.jar", "target/libs/gson.jar"]
        path = ":".join([*(str(MEMBER / jar) for jar in ours), f"{libraries}/*"])
        return perform(
            group, partitions, ["-cp", path, "io.stickyrack.live.spring.Scenes"], *arguments
        )

    return play


@long
@pytest.mark.parametrize(
    ("version", "mode"), [*(("newest", mode) for mode in ACK_MODES), ("oldest", "batch")]
)
def test_a_deploy_of_the_starter_and_further_churn_repeat_and_miss_nothing(scene, version, mode):
    settings = [f"spring.kafka.listener.{each}" for each in [f"ack-mode={mode}", *ACK_MODES[mode]]]
    assert scene(version, "churn", *settings, partitions=24) == CLEAN


@long
@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_transactions_write_each_record_once_under_churn(scene, version):
    assert scene(version, "transactions", partitions=24) == CLEAN


@long
@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_a_listener_on_two_topics_stays_co_partitioned_through_both_deploys(scene, version):
    protocols = ["range", "range", "cooperative-range", "cooperative-range"]
    steps = [f"{protocol} [[0, 0], [1, 1]]" for protocol in protocols]
    assert scene(version, "coPartitioning") == {"steps": steps}


@pytest.mark.parametrize(
    ("version", "traced"), [pytest.param("oldest", "false", marks=long), ("newest", "true")]
)
def test_an_application_reads_on_through_its_shutdown_until_it_has_handed_over(
    scene, version, traced
):
    seen = scene(version, "retireOnShutdown", f"traced={traced}")
    assert seen == {"closed early": False, "read": 24}


@long
@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_an_asynchronous_listener_repeats_and_misses_nothing_under_churn(scene, version):
    assert scene(version, "asyncChurn", partitions=24) == CLEAN


@pytest.mark.parametrize("version", ["oldest", pytest.param("newest", marks=long)])
def test_an_asynchronous_listener_goes_on_with_the_partitions_that_it_keeps(scene, version):
    assert scene(version, "asyncAcks") == {"stalled": False}


@long
def test_without_the_starter_a_cooperative_assignor_stalls_it(scene):
    seen = scene("oldest", "asyncAcks", "stickyrack.enabled=false", STOCK_COOPERATIVE)
    assert seen == {"stalled": True}


@long
@pytest.mark.parametrize(
    ("setting", "assignor"),
    [
        ("stickyrack.enabled=false", "range"),
        ("stickyrack.strategy=cooperative-roundrobin", "cooperative-roundrobin"),
        ("spring.kafka.consumer.properties.group.protocol=consumer", "uniform"),
    ],
)
def test_the_application_can_choose_otherwise(scene, setting, assignor):
    assert scene("newest", "startUp", setting) == {"assignor": assignor}


@long
@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("stickyrack.locallity=off", "locallity"),
        ("stickyrack.weight=0", "weight"),
        ("stickyrack.balance=load stickyrack.load-window-ms=1", "load_window_ms"),
        (
            "stickyrack.balance=load spring.kafka.consumer.properties.group.protocol=consumer",
            "group.protocol=classic",
        ),
    ],
)
def test_a_bad_property_stops_the_application_and_is_named(scene, setting, named):
    assert named in scene("newest", "startUp", *setting.split())["error"]


@long
def test_a_listener_measures_its_load(scene):
    load = ["balance=load", "costs=other:2", "load-window-ms=200"]
    assert scene("newest", "load", *(f"stickyrack.{each}" for each in load)) == {"measured": True}
