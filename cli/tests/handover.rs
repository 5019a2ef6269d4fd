//! `stickyrack simulate`: deploys, and what a fast handover saves and costs.

mod support;

use serde_json::{Value, json};
use support::{Run, read, run};

fn number(outcome: &Value, key: &str) -> u64 {
    outcome[key].as_u64().unwrap()
}

fn names(outcome: &Value) -> Vec<&str> {
    outcome["after"].as_object().unwrap().keys().map(String::as_str).collect()
}

/// Plays `extra` on our own dynamic members, m0 and so on, with six partitions each.
fn play(members: usize, extra: Value) -> Run {
    let list: Value = (0..members).map(|n| json!({"id": format!("m{n}"), "topics": ["t"]})).collect();
    let mut file =
        json!({"topics": {"t": 6 * members, "unread": 1}, "members": list, "client": "stickyrack"});
    file.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    run("simulate - --json", file.to_string())
}

/// The seconds at which a rebalance began for `cause`.
fn seconds_of(outcome: &Value, cause: &str) -> Vec<u64> {
    let generations = outcome["generations"].as_array().unwrap().iter();
    generations.filter(|it| it["cause"] == cause).map(|it| number(it, "started_ms") / 1000).collect()
}

fn deploy(members: usize, mut event: Value) -> Value {
    let times = json!({"at_ms": 0, "event": "deploy", "startup_ms": 10_000, "ready_ms": 5000});
    event.as_object_mut().unwrap().extend(times.as_object().unwrap().clone());
    play(members, json!({"events": [event]})).json()
}

#[test]
fn a_rolling_update_is_a_fraction_as_silent_as_under_kafkas_consumer() {
    let file = read("examples/simulations/rolling-update.json");
    let outcomes = |file: &str| run("simulate - --json --strategy range,cooperative-sticky", file).json();
    let (retiring, stopping) = (outcomes(&file), outcomes(&file.replace("true", "false")));
    let (eager, cooperative, retired, stopped) = (&retiring[0], &retiring[2], &retiring[3], &stopping[3]);
    assert_eq!((&cooperative["client"], &retired["client"]), (&json!("java"), &json!("stickyrack")));
    assert_eq!([cooperative, retired, stopped].map(|it| number(it, "moved")), [36; 3]);
    assert_eq!(names(retired), ["m1-v2", "m2-v2", "m3-v2", "m4-v2"]);

    let silence = |outcome| number(outcome, "paused_partition_ms");
    let best_stock = silence(eager).min(silence(cooperative));
    assert!(silence(stopped) * 4 <= best_stock && silence(retired) * 25 <= best_stock, "{retiring}");
    assert!(number(retired, "longest_pause_ms") * 50 <= number(cooperative, "median_move_ms"));
}

#[test]
fn a_deploy_keeps_within_its_surge_and_unavailable_counts() {
    let times = |event| {
        let outcome = deploy(4, event);
        assert_eq!(names(&outcome), ["m0-v2", "m1-v2", "m2-v2", "m3-v2"]);
        (seconds_of(&outcome, "joined"), seconds_of(&outcome, "left"))
    };
    assert_eq!(times(json!({"surge": 1, "unavailable": 0})), (vec![10, 25, 40, 55], vec![15, 30, 45, 60]));
    assert_eq!(times(json!({"surge": 0, "unavailable": 1})), (vec![10, 25, 40, 55], vec![0, 15, 30, 45]));
    assert_eq!(times(json!({"surge": 4, "unavailable": 0})), (vec![10], vec![15]));
    assert_eq!(times(json!({})), times(json!({"surge": 1, "unavailable": 1})));
    assert_eq!(times(json!({})), (vec![10, 25], vec![0, 15, 30]));
}

#[test]
fn partitions_are_paused_while_every_pod_is_starting_up() {
    let outcome = deploy(2, json!({"unavailable": 2}));
    assert!(number(&outcome, "paused_partition_ms") >= 12 * 10_000, "{outcome}");
}

#[test]
fn a_deploy_replaces_the_members_of_one_host_together() {
    let members = [("a", "p"), ("b", "q"), ("c", "p")]
        .map(|(id, host)| json!({"id": id, "host": host, "topics": ["t"]}));
    let event = json!({"at_ms": 0, "event": "deploy", "startup_ms": 10_000, "ready_ms": 5000});
    let outcome = play(3, json!({"members": members, "events": [event]})).json();
    assert_eq!(
        (seconds_of(&outcome, "joined"), names(&outcome)),
        (vec![10, 25], vec!["a-v2", "b-v2", "c-v2"])
    );
}

#[test]
fn later_events_name_a_deploys_members_and_deploys_do_not_overlap() {
    let deploy = |at_ms: u64| json!({"at_ms": at_ms, "event": "deploy", "startup_ms": 10_000});
    let crash = json!({"at_ms": 15_000, "event": "crash", "member": "m0-v2"});
    assert_eq!(names(&play(2, json!({"events": [deploy(0), crash, deploy(20_000)]})).json()), ["m1-v3"]);
    play(2, json!({"events": [deploy(0), deploy(19_999)]})).is_refused("events[1]: the deploy before");
}

#[test]
fn a_retiring_member_reads_until_the_others_are_ready() {
    let silence = |event: &str| {
        let outcome = play(4, json!({"events": [{"at_ms": 130, "event": event, "member": "m1"}]})).json();
        assert_eq!((names(&outcome), number(&outcome, "moved")), (vec!["m0", "m2", "m3"], 6));
        number(&outcome, "longest_pause_ms")
    };
    assert!(silence("retire") < 60 && silence("leave") > 250);
}

fn join_at(at_ms: u64) -> Value {
    json!({"at_ms": at_ms, "event": "join", "member": {"id": "new", "topics": ["t"]}})
}

#[test]
fn a_join_of_a_hundred_members_takes_two_generations_and_no_storm_of_failed_syncs() {
    // In a zone, across zones, and over a slow link.
    for (latency_ms, jitter_ms) in [(1, 2), (2, 5), (10, 10), (20, 20)] {
        for at_ms in [0, 170, 340] {
            let model = json!({"latency_ms": latency_ms, "jitter_ms": jitter_ms});
            let outcome = play(100, json!({"model": model, "events": [join_at(at_ms)]})).json();
            let figures = ["rebalances", "moved", "failed_syncs"].map(|key| number(&outcome, key));
            assert!(figures[..2] == [2, 5] && figures[2] <= 2, "{figures:?} under {model} at {at_ms}");
        }
    }
}

#[test]
fn a_settled_member_sends_two_heartbeats_a_second_and_a_rebalance_adds_at_most_fifteen() {
    // It changes nothing, and makes the simulation last a minute.
    let end = json!({"at_ms": 60_000, "event": "grow", "topic": "unread", "partitions": 2});
    let most = |members, events: Value| {
        let outcome = play(members, json!({"model": {"jitter_ms": 3}, "events": events})).json();
        assert_eq!(number(&outcome, "duration_ms"), 60_000);
        outcome["heartbeats"].as_object().unwrap().values().map(|it| it.as_u64().unwrap()).max().unwrap()
    };
    for members in [4, 100] {
        // One may fall on each end of the minute.
        assert!((119..=121).contains(&most(members, json!([end]))));
        for event in [join_at(1000), json!({"at_ms": 1000, "event": "leave", "member": "m1"})] {
            let count = most(members, json!([event, end]));
            assert!((122..=120 + 15).contains(&count), "{count} heartbeats of {members} members at {event}");
        }
    }
}
