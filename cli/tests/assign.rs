//! `stickyrack assign`. The manual's examples, in docs.rs, cover the look of its tables.

mod support;

use serde_json::{Value, json};
use stickyrack_core::Strategy;
use support::{read, run};

fn strategies(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["strategy"].as_str().unwrap()).collect()
}

#[test]
fn json_lists_every_member_and_no_empty_topic() {
    let group = json!({"topics": {"t": [["a"], ["b"]], "unread": 1}, "members": [
        {"id": "old", "rack": "a", "topics": ["t"], "generation": 1, "owned": {"t": [1, 0]}},
        {"id": "new", "rack": "b", "topics": ["t"]},
    ]});
    let result = run("assign - --json", group.to_string()).json();
    assert_eq!(result["target"], json!({"old": {"t": [0]}, "new": {"t": [1]}}));
    assert_eq!(result["assignment"], json!({"old": {"t": [0]}, "new": {}}));
    assert_eq!(result["revoke"], json!({"old": {"t": [1]}, "new": {}}));
    assert_eq!((&result["score"]["moved"], &result["warnings"]), (&json!(1), &json!([])));
}

#[test]
fn current_scores_what_is_owned_now_and_off_leader_counts_under_every_locality() {
    let group = json!({"topics": {"t": [["b", "a"], ["a", "b"], ["a", "b"]]}, "members": [
        {"id": "1", "rack": "a", "topics": ["t"], "owned": {"t": [0]}},
        {"id": "2", "rack": "b", "topics": ["t"], "owned": {"t": [1]}},
    ]});
    for (locality, remote) in [("nearest", 0), ("replica", 0), ("leader", 2), ("off", 0)] {
        let result = run(&format!("assign - --json --locality {locality}"), group.to_string()).json();
        let current = json!({"balance": 0.02, "remote": remote, "off_leader": 2, "moved": 0, "strayed": 0, "spread": 2});
        assert_eq!(result["current"], current, "{locality}");
    }
    assert_eq!(run("assign - --json", group.to_string()).json()["score"]["off_leader"], 0);
}

#[test]
fn a_comparison_scores_each_strategy_as_its_own_run_does() {
    let group = read("examples/group.json");
    let rows = run("assign - --compare --json", &group).json();
    assert_eq!(strategies(&rows), Strategy::ALL.map(Strategy::name));
    for (index, strategy) in Strategy::ALL.into_iter().enumerate() {
        let alone = run(&format!("assign - --json --strategy {strategy}"), &group).json();
        assert_eq!(rows[index]["score"], alone["score"], "{strategy}");
    }
}

#[test]
fn a_comparison_counts_round_robins_remote_partitions_by_the_given_locality() {
    let group = json!({"topics": {"t": [["b", "a"], ["a", "b"]]}, "members": [
        {"id": "1", "rack": "a", "topics": ["t"]}, {"id": "2", "rack": "b", "topics": ["t"]},
    ]});
    let rows = run("assign - --compare --json --locality leader", group.to_string()).json();
    let remote: Vec<_> = rows.as_array().unwrap().iter().map(|row| &row["score"]["remote"]).collect();
    assert_eq!(remote, [0, 0, 0, 2, 0, 2]);
}

#[test]
fn what_a_strategy_cannot_honour_is_refused_or_leaves_it_out_of_a_comparison() {
    let plain = read("examples/group.json");
    let weighted = r#"{"topics": {"t": 3}, "members": [{"id": "a", "weight": 50, "topics": ["t"]}]}"#;
    for (flag, group, words) in [("", weighted, "a weight"), (" --spread strict", &plain, "spread=strict")] {
        let refusal = format!("the range strategy cannot honour {words}");
        run(&format!("assign - --strategy range{flag}"), group).is_refused(&refusal);
        let compared = run(&format!("assign - --compare --json{flag}"), group);
        assert_eq!(strategies(&compared.json()), ["cooperative-sticky", "sticky"]);
        assert!(compared.stderr().contains(&refusal));
    }
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let members = |members: Value| json!({"topics": {"t": 1}, "members": members}).to_string();
    let a = json!({"id": "a", "topics": []});
    for mode in ["assign -", "assign - --json", "assign - --compare"] {
        run(mode, members(json!([{"id": "a", "topics": [], "rakc": "x"}]))).is_refused("members[0].rakc");
        run(mode, members(json!([{"id": "a", "topics": "t"}]))).is_refused("members[0].topics");
        run(mode, members(json!([a, a]))).is_refused("members[1]: member id \"a\" is used twice");
        run(mode, "").is_refused("standard input");
    }
    run("assign nowhere.json", "").is_refused("nowhere.json");
    run("assign - --locality nearby", "").is_refused("replica, leader, off");
    run("assign - --compare --strategy range", "").is_refused("--compare");
}

#[test]
fn a_misspelt_subscription_is_pointed_out() {
    let result = run("assign - --json", r#"{"topics": {"t": 1}, "members": [{"id": "a", "topics": ["T"]}]}"#);
    assert_eq!(result.json()["target"], json!({"a": {}}));
    assert!(result.stderr().contains("subscribes to \"T\", which is not in `topics`"));
}

#[test]
fn a_long_list_of_partitions_is_cut_short() {
    let topics: serde_json::Map<_, _> = (0..500).map(|n| (format!("tópic-{n}"), json!(1))).collect();
    let group = json!({"members": [{"id": "a", "topics": Vec::from_iter(topics.keys())}], "topics": topics});
    let table = run("assign -", group.to_string());
    let row = table.text().lines().nth(1).unwrap();
    assert!(row.ends_with("...") && row.len() < 160, "{row}");
}
