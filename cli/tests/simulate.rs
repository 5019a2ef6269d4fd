//! `stickyrack simulate`: what each shipped example teaches, each event, and files that are refused.

mod support;

use serde_json::{Value, json};
use support::{Run, read, run};

fn example(name: &str, flags: &str) -> Value {
    run(&format!("simulate examples/simulations/{name}.json --json{flags}"), "").json()
}

fn number(outcome: &Value, key: &str) -> u64 {
    outcome[key].as_u64().unwrap()
}

fn causes(outcome: &Value) -> Vec<&str> {
    outcome["generations"].as_array().unwrap().iter().map(|it| it["cause"].as_str().unwrap()).collect()
}

fn loads(assignments: &Value) -> Vec<usize> {
    let load =
        |topics: &Value| topics.as_object().unwrap().values().flat_map(Value::as_array).flatten().count();
    assignments.as_object().unwrap().values().map(load).collect()
}

/// Plays `extra` on two static members, a and b, that share the six partitions of t. Nobody reads u.
fn play(extra: Value) -> Run {
    let mut file = json!({"topics": {"t": 6, "u": 2}, "members": [
        {"id": "a", "instance_id": "pod-a", "topics": ["t"]},
        {"id": "b", "instance_id": "pod-b", "topics": ["t"]},
    ]});
    file.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    run("simulate - --json", file.to_string())
}

fn both(run: Run) -> [Value; 2] {
    serde_json::from_str(run.text()).unwrap()
}

fn events(events: Value) -> Value {
    play(json!({"events": events})).json()
}

#[test]
fn a_rolling_restart_of_static_members_costs_only_their_own_downtime() {
    let outcome = example("rolling-restart-static", "");
    assert_eq!((number(&outcome, "rebalances"), number(&outcome, "moved")), (0, 0));
    assert_eq!(outcome["before"], outcome["after"]);
    assert_eq!(number(&outcome, "paused_partition_ms") / 1000, 12 * 20);
}

#[test]
fn each_restart_of_a_dynamic_member_costs_three_rebalances() {
    let outcome = example("rolling-restart-dynamic", "");
    assert_eq!(causes(&outcome), ["left", "joined", "metadata_changed"].repeat(4));
    assert_eq!(number(&outcome, "moved"), 4 * (3 + 3));
}

#[test]
fn an_eleventh_member_pauses_least_under_the_cooperative_protocol() {
    let outcomes = example("eleventh-member", "");
    let [range, eager, cooperative] = &outcomes.as_array().unwrap()[..] else { panic!("{outcomes}") };
    assert_eq!((number(eager, "rebalances"), number(cooperative, "rebalances")), (1, 2));
    assert_eq!((number(eager, "moved"), number(cooperative, "moved")), (9, 9));
    assert!(number(range, "moved") > 9);
    assert!(number(cooperative, "paused_partition_ms") * 3 < number(eager, "paused_partition_ms"));
}

#[test]
fn a_slow_batch_leaves_the_group_at_the_poll_deadline() {
    let outcome = example("slow-batch", "");
    let first = &outcome["generations"][0];
    assert_eq!(causes(&outcome), ["left", "joined", "metadata_changed"]);
    assert_eq!((&first["member"], number(first, "started_ms") / 1000), (&json!("m2"), 30 + 300));
    assert_eq!(number(&outcome, "lost"), 2);
}

#[test]
fn gc_pauses_evict_a_member_only_if_they_outlast_its_session() {
    assert_eq!(
        causes(&example("gc-pauses", "")),
        ["session_expired", "joined", "metadata_changed"].repeat(3)
    );
    let patient = read("examples/simulations/gc-pauses.json").replace("15000", "45000");
    let outcome = run("simulate - --json", patient).json();
    assert_eq!(
        (number(&outcome, "rebalances"), number(&outcome, "paused_partition_ms")),
        (0, 3 * 2 * 20_000)
    );
}

#[test]
fn a_growing_topic_is_shared_by_weight_and_nothing_moves() {
    let outcome = example("growing-topic", "");
    assert_eq!((loads(&outcome["after"]), number(&outcome, "moved")), (vec![5, 5, 2], 0));
    assert_eq!(outcome["generations"][0]["reason"], "a topic has changed");
}

#[test]
fn a_failover_longer_than_the_session_evicts_nobody() {
    let outcome = example("coordinator-failover", "");
    assert_eq!((number(&outcome, "rebalances"), &outcome["before"]), (0, &outcome["after"]));
}

#[test]
fn a_crashed_member_is_missed_when_its_session_ends() {
    let outcome = events(json!([{"at_ms": 0, "event": "crash", "member": "b"}]));
    assert_eq!((causes(&outcome), loads(&outcome["after"])), (vec!["session_expired"], vec![6]));
    assert!((45_000..48_100).contains(&number(&outcome, "longest_pause_ms")));
}

#[test]
fn an_evicted_static_member_gets_its_own_partitions_back() {
    for member in ["a", "b"] {
        let outcome = events(json!([{"at_ms": 0, "event": "restart", "member": member, "for_ms": 90_000}]));
        assert_eq!((number(&outcome, "moved"), &outcome["before"]), (6, &outcome["after"]));
    }
}

#[test]
fn a_second_member_with_one_instance_id_fences_the_first() {
    let twin = json!({"id": "twin", "instance_id": "pod-b", "topics": ["t"]});
    let outcome = events(json!([{"at_ms": 0, "event": "join", "member": twin}]));
    assert_eq!(outcome["after"], json!({"a": outcome["before"]["a"], "twin": outcome["before"]["b"]}));
    assert!(outcome["warnings"][0].as_str().unwrap().starts_with("b stopped with a fatal error"));
}

#[test]
fn a_static_member_that_returns_with_another_topic_leaves_it_unread_only_under_java() {
    let subscribe = json!({"at_ms": 1000, "event": "subscribe", "member": "b", "topics": ["t", "u"]});
    assert_eq!(events(json!([subscribe]))["after"]["b"]["u"], json!([0, 1]));
    let restart = json!({"at_ms": 0, "event": "restart", "member": "b", "for_ms": 5000});
    let [java, ours] = both(play(json!({"client": ["java", "stickyrack"], "events": [subscribe, restart]})));
    assert_eq!((number(&java, "rebalances"), number(&java, "unowned_at_end")), (0, 2));
    assert!(java["warnings"][0].as_str().unwrap().contains("nobody reads u-0"));
    assert_eq!((&ours["after"]["b"]["u"], &ours["warnings"]), (&json!([0, 1]), &json!([])));
}

#[test]
fn only_our_member_stops_reading_when_a_failover_outlasts_its_session() {
    let failover = json!({"at_ms": 0, "event": "failover", "for_ms": 60_000});
    let [java, ours] = both(play(json!({"client": ["java", "stickyrack"], "events": [failover]})));
    assert_eq!((number(&java, "longest_pause_ms"), number(&ours, "lost")), (0, 0));
    assert!((15_000..17_000).contains(&number(&ours, "longest_pause_ms")), "{ours}");
}

#[test]
fn every_host_gets_work() {
    let members = |host: &str| {
        (0..4).map(|n| json!({"id": format!("{host}{n}"), "host": host, "topics": ["t"]})).collect::<Vec<_>>()
    };
    let joins = members("c").into_iter().map(|member| json!({"at_ms": 0, "event": "join", "member": member}));
    let file = json!({"topics": {"t": 8}, "members": ([members("a"), members("b")].concat()), "events": Vec::from_iter(joins)});
    let loads = loads(&play(file).json()["after"]);
    let mut hosts: Vec<usize> = loads.chunks(4).map(|host| host.iter().sum()).collect();
    hosts.sort_unstable();
    assert_eq!(hosts, [2, 3, 3]);
}

#[test]
fn members_read_from_the_leaders_rack_unless_the_file_says_replica() {
    let member = |id, rack, owned| json!({"id": id, "rack": rack, "topics": ["t"], "generation": 1, "owned": {"t": [owned]}});
    let before = |config: Value| {
        let topics = json!({"t": [["x", "y"], ["y", "x"]]});
        let members = [member("a", "x", 1), member("b", "y", 0)];
        play(json!({"topics": topics, "members": members, "config": config})).json()["before"]["a"]["t"]
            .clone()
    };
    assert_eq!(
        [before(json!({})), before(json!({"stickyrack.locality": "replica"}))],
        [json!([0]), json!([1])]
    );
}

#[test]
fn withheld_partitions_stay_unread_unless_the_restarted_member_rejoins() {
    let file = |recovers: bool| {
        json!({"model": {"recovers_withheld": recovers, "batch_ms": 2000}, "members": [
            {"id": "a", "instance_id": "pod-a", "topics": ["t"]},
        ], "events": [
            {"at_ms": 0, "event": "join", "member": {"id": "b", "topics": ["t"]}},
            // After its SyncGroup, and before it acts on the answer.
            {"at_ms": 7000, "event": "restart", "member": "a", "for_ms": 5000},
        ]})
    };
    assert_eq!(number(&play(file(false)).json(), "unowned_at_end"), 3);
    assert_eq!(loads(&play(file(true)).json()["after"]), [3, 3]);
}

#[test]
fn the_group_starts_from_what_the_file_says_is_owned() {
    let members = json!([
        {"id": "a", "topics": ["t"], "generation": 7, "owned": {"t": [5, 1, 2, 99]}},
        {"id": "b", "topics": ["t"], "generation": 7, "owned": {"t": [0, 3, 4]}},
    ]);
    let outcome = play(json!({"members": members})).json();
    assert_eq!(outcome["before"], json!({"a": {"t": [1, 2, 5]}, "b": {"t": [0, 3, 4]}}));
}

#[test]
fn new_partitions_go_to_members_in_their_racks() {
    let members =
        json!([{"id": "a", "rack": "x", "topics": ["new"]}, {"id": "b", "rack": "y", "topics": ["new"]}]);
    let grow =
        json!({"at_ms": 0, "event": "grow", "topic": "new", "partitions": [["y"], ["y"], ["x"], ["x"]]});
    let outcome = play(json!({"members": members, "events": [grow]})).json();
    assert_eq!(outcome["after"], json!({"a": {"new": [2, 3]}, "b": {"new": [0, 1]}}));
}

#[test]
fn a_comparison_leaves_out_strategies_that_cannot_honour_a_weight() {
    assert_eq!(example("gc-pauses", " --compare").as_array().unwrap().len(), 6);
    assert_eq!(example("growing-topic", " --compare").as_array().unwrap().len(), 2);
    run("simulate examples/simulations/growing-topic.json --strategy range", "").is_refused("weight=40");
}

#[test]
fn bad_events_are_refused_with_their_place() {
    for (event, words) in [
        (json!({"event": "restrat", "member": "a"}), "events[0].event: unknown variant"),
        (json!({"event": "restart", "member": "a"}), "events[0]: this event needs `for_ms`"),
        (json!({"event": "crash", "member": "a", "for_ms": 1}), "events[0]: this event takes no `for_ms`"),
        (json!({"event": "pause", "member": "a", "for_ms": -1}), "events[0].for_ms"),
        (json!({"event": "leave", "member": "pod-a"}), "there is no member \"pod-a\""),
        (json!({"event": "join", "member": "c"}), "a whole member"),
        (json!({"event": "join", "member": {"id": "c", "topic": []}}), "events[0].member.topic"),
        (json!({"event": "join", "member": {"id": "c", "topics": [], "weight": 0}}), "events[0]: weight"),
        (json!({"event": "join", "member": {"id": "a", "topics": []}}), "in the group already"),
        (json!({"event": "deploy"}), "this event needs `startup_ms`"),
        (json!({"event": "deploy", "startup_ms": 1, "surge": 0, "unavailable": 0}), "cannot both be 0"),
        (json!({"event": "deploy", "startup_ms": 1, "surge": "25%"}), "events[0].surge"),
        (json!({"event": "deploy", "startup_ms": 1, "member": "a"}), "this event takes no `member`"),
        (json!({"event": "leave", "member": "a", "retire": true}), "this event takes no `retire`"),
        (json!({"event": "grow", "topic": "t", "partitions": 6}), "the new total"),
        (json!({"event": "grow", "topic": "v", "partitions": 6}), "there is no topic \"v\""),
        (json!({"event": "grow", "topic": "t", "partitions": u64::MAX}), "limit of 1,000,000 partitions"),
    ] {
        let mut event = event;
        event["at_ms"] = json!(0);
        play(json!({"events": [event]})).is_refused(words);
    }
}

#[test]
fn bad_settings_are_refused_with_their_key() {
    for (config, words) in [
        (json!({"session.timeout": 1}), "unknown field `session.timeout`"),
        (json!({"session.timeout.ms": "45s"}), "config.session.timeout.ms"),
        (json!({"session.timeout.ms": "5000"}), "group.min.session.timeout.ms is 6000"),
        (json!({"heartbeat.interval.ms": 45_000}), "must be below session.timeout.ms"),
        (json!({"stickyrack.locality": "near"}), "config: unknown locality"),
        (json!({"heartbeat.interval.ms": 1, "metadata.max.age.ms": i32::MAX}), "100,000,000 heartbeats"),
    ] {
        play(json!({"config": config})).is_refused(words);
    }
    play(json!({"client": "go"})).is_refused("client: unknown client \"go\"");
    play(json!({"strategy": "stick"})).is_refused("strategy: unknown strategy");
    run("simulate examples/group.json --html nowhere/page.html", "").is_refused("nowhere/page.html");
}

#[test]
fn a_month_of_idle_time_or_of_outage_is_counted_to_the_heartbeat() {
    let month_ms = 30 * 86_400_000_u64;
    let idle = events(json!([{"at_ms": month_ms, "event": "restart", "member": "b", "for_ms": 1000}]));
    assert_eq!((number(&idle["heartbeats"], "a"), number(&idle, "rebalances")), (month_ms / 3000, 0));
    let [brief, ours] = [60_000, 60_000 + month_ms].map(|for_ms| {
        play(json!({"client": "stickyrack", "events": [{"at_ms": 0, "event": "failover", "for_ms": for_ms}]})).json()
    });
    assert_eq!(number(&ours["heartbeats"], "a") - number(&brief["heartbeats"], "a"), month_ms / 500);
    assert_eq!(number(&ours, "longest_pause_ms") - number(&brief, "longest_pause_ms"), month_ms);
}

#[test]
fn restarting_a_thousand_dynamic_members_in_turn_is_refused() {
    let members = Vec::from_iter((0..1000).map(|n| json!({"id": format!("m{n}"), "topics": ["t"]})));
    let restart =
        |n| json!({"at_ms": n * 30_000, "event": "restart", "member": format!("m{n}"), "for_ms": 9000});
    play(json!({"members": members, "events": Vec::from_iter((0..1000).map(restart))}))
        .is_refused("1,000,000 rejoins: its events start a rebalance 2,000 times");
}

#[test]
fn members_that_cannot_rejoin_within_the_rebalance_timeout_never_settle() {
    let file = |max_poll_ms: u64| {
        let members = ["a", "b", "c", "d"].map(|id| json!({"id": id, "topics": ["t"]}));
        json!({
            "topics": {"t": 8},
            "members": members,
            "strategy": "roundrobin",
            "config": {"max.poll.interval.ms": max_poll_ms, "session.timeout.ms": 20_000, "heartbeat.interval.ms": 6000},
            "events": [{"at_ms": 1000, "event": "leave", "member": "d"}],
        })
    };
    let stable =
        |max_poll_ms| run("simulate - --json", file(max_poll_ms).to_string()).json()["stable"].clone();
    assert_eq!([stable(1000), stable(7000)], [false, true]);
}
