//! Faults that other assignors have had. Each test names its public report.

use serde_json::json;
use stickyrack_core::{Options, Strategy};

use crate::run::{Outcome, assign, group, holding, spelt};

fn sticky(json: serde_json::Value) -> Outcome {
    assign(&group(json), Options::default())
}

fn with(strategy: Strategy) -> Options {
    Options { strategy, ..Options::default() }
}

/// KAFKA-7026, librdkafka#4252
#[test]
fn the_higher_generation_keeps_a_partition_that_two_own() {
    let a = json!({"id": "a", "topics": ["t"], "generation": 3, "owned": {"t": [0]}});
    let b = json!({"id": "b", "topics": ["t"], "generation": 9, "owned": {"t": [0]}});
    let forward = sticky(json!({"topics": {"t": 2}, "members": [a, b]}));
    assert_eq!(spelt(&forward.assignment), ["t-1", "t-0"]);
    assert_eq!(spelt(&forward.revoke), ["t-0", ""]);
    let backward = sticky(json!({"topics": {"t": 2}, "members": [b, a]}));
    assert_eq!(spelt(&backward.assignment), ["t-0", "t-1"]);
    assert_eq!(spelt(&backward.revoke), ["", "t-0"]);
}

/// KAFKA-12984
#[test]
fn a_partition_owned_twice_in_one_generation_is_revoked_by_both_and_then_handed_out() {
    for topics in [json!(["t"]), json!(["t", "u"])] {
        let group = group(json!({"topics": {"t": 1, "u": 0}, "members": [
            {"id": "a", "topics": ["t"], "generation": 5, "owned": {"t": [0]}},
            {"id": "b", "topics": topics, "generation": 5, "owned": {"t": [0]}},
        ]}));
        let first = assign(&group, Options::default());
        assert_eq!(spelt(&first.assignment), ["", ""]);
        assert_eq!(spelt(&first.revoke), ["t-0", "t-0"]);
        let second = assign(&holding(&group, &first.assignment), Options::default());
        assert_eq!(spelt(&second.assignment).concat(), "t-0");
    }
}

/// KAFKA-14639
#[test]
fn a_member_one_generation_behind_keeps_what_nobody_contests() {
    let outcome = sticky(json!({"topics": {"t": 4}, "members": [
        {"id": "a", "topics": ["t"], "generation": 4, "owned": {"t": [1, 2]}},
        {"id": "b", "topics": ["t"], "generation": 5, "owned": {"t": [0, 3]}},
    ]}));
    assert_eq!(spelt(&outcome.assignment), ["t-1 t-2", "t-0 t-3"]);
}

/// franz-go
#[test]
fn a_partition_that_only_a_stale_member_claims_is_withheld_for_a_round() {
    let outcome = sticky(json!({"topics": {"t": [["x"], ["y"]]}, "members": [
        {"id": "stale", "rack": "y", "topics": ["t"], "generation": 1, "owned": {"t": [0]}},
        {"id": "fresh", "rack": "x", "topics": ["t"], "generation": 7},
    ]}));
    assert_eq!(spelt(&outcome.target), ["t-1", "t-0"]);
    assert_eq!(spelt(&outcome.assignment), ["t-1", ""]);
}

/// franz-go
#[test]
fn claims_on_partition_numbers_out_of_range_are_ignored() {
    let outcome = sticky(json!({"topics": {"t": 4}, "members": [
        {"id": "a", "topics": ["t"], "owned": {"t": [-1, 9, 4_294_967_296_i64]}},
    ]}));
    assert_eq!(spelt(&outcome.assignment), ["t-0 t-1 t-2 t-3"]);
    assert_eq!(spelt(&outcome.revoke), [""]);
}

/// KAFKA-7962, sarama#2264, sarama#3740
#[test]
fn deleted_repeated_and_unread_topics_do_not_disturb_the_rest() {
    let group = group(json!({"topics": {"t": 2, "unread": 3}, "members": [
        {"id": "a", "topics": ["t", "t", "deleted"], "owned": {"deleted": [0], "t": [0]}},
        {"id": "b", "topics": ["t"]},
        {"id": "c", "topics": []},
    ]}));
    for strategy in Strategy::ALL {
        assert_eq!(spelt(&assign(&group, with(strategy)).assignment), ["t-0", "t-1", ""], "{strategy}");
    }
}

/// librdkafka#2121
#[test]
fn round_robin_deals_each_topic_among_its_subscribers() {
    let group = group(json!({"topics": {"A": 3, "B": 3, "C": 2}, "members": [
        {"id": "1", "topics": ["A"]}, {"id": "2", "topics": ["A"]},
        {"id": "3", "topics": ["B"]}, {"id": "4", "topics": ["B", "C"]},
    ]}));
    let outcome = assign(&group, with(Strategy::RoundRobin));
    assert_eq!(spelt(&outcome.assignment), ["A-0 A-2", "A-1", "B-0 B-2", "B-1 C-0 C-1"]);
}

/// KAFKA-8767
#[test]
fn round_two_revokes_nothing_after_subscriptions_change() {
    let group = group(json!({"topics": {"t": 3, "u": 3}, "members": [
        {"id": "a", "topics": ["u"], "generation": 2, "owned": {"t": [0, 1, 2]}},
        {"id": "b", "topics": ["t", "u"], "generation": 2, "owned": {"u": [0, 1, 2]}},
    ]}));
    let first = assign(&group, Options::default());
    assert_eq!(spelt(&first.assignment), ["", ""]);
    let second = assign(&holding(&group, &first.assignment), Options::default());
    assert_eq!(spelt(&second.assignment), ["u-0 u-1 u-2", "t-0 t-1 t-2"]);
}

/// KAFKA-20778, librdkafka#4742. Were the unknown rack ignored, a swap would make t-1 local.
#[test]
fn nothing_moves_while_a_broker_is_down() {
    for strategy in [Strategy::CooperativeSticky, Strategy::CooperativeRange] {
        for rack in [json!("x"), json!(null), json!("x")] {
            let group = group(json!({"topics": {"t": [["y", "x"], [rack, "y"]]}, "members": [
                {"id": "a", "rack": "y", "topics": ["t"], "owned": {"t": [0]}},
                {"id": "b", "rack": "x", "topics": ["t"], "owned": {"t": [1]}},
            ]}));
            assert_eq!(spelt(&assign(&group, with(strategy)).assignment), ["t-0", "t-1"], "{strategy}");
        }
    }
}

/// franz-go#1365. The eager member has given up t-0, which is free; t-2 is still being read.
#[test]
fn an_eager_member_gets_nothing_that_a_cooperative_one_still_reads() {
    let outcome = sticky(json!({"topics": {"t": 4}, "members": [
        {"id": "eager", "topics": ["t"], "generation": 3, "previous": {"t": [0, 2]}},
        {"id": "cooperative", "topics": ["t"], "generation": 4, "owned": {"t": [1, 2, 3]}},
    ]}));
    assert_eq!(spelt(&outcome.target), ["t-0 t-2", "t-1 t-3"]);
    assert_eq!(spelt(&outcome.assignment), ["t-0", "t-1 t-3"]);
}
