//! Loads in `assign` and `simulate`.

mod support;

use serde_json::{Value, json};
use support::{Run, read, run};

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn ratio(score: &Value) -> f64 {
    real(&score["busiest"]) / real(&score["yardstick"])
}

/// Two members, of which a has both hot partitions under `count`.
fn play(extra: Value) -> Run {
    let mut file = json!({"topics": {"t": 4}, "loads": {"t": [100, 100, 10, 10]}, "members": [
        {"id": "a", "topics": ["t"], "owned": {"t": [0, 1]}},
        {"id": "b", "topics": ["t"], "owned": {"t": [2, 3]}},
    ]});
    file.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    run("simulate - --json", file.to_string())
}

/// The busiest member and its load, each time that they change.
fn changes(outcome: &Value) -> Vec<(u64, &str, f64)> {
    let samples = list(&outcome["load"]["samples"]).iter();
    let samples = samples.map(|it| {
        (it["at_ms"].as_u64().unwrap(), it["member"].as_str().unwrap(), real(&it["busiest"]).round())
    });
    let mut changes: Vec<_> = samples.collect();
    changes.dedup_by_key(|it| (it.1, it.2));
    changes
}

#[test]
fn costs_change_which_partitions_are_heavy() {
    let group = json!({"topics": {"big": 1, "small": 3}, "loads": {"big": [10], "small": [10, 10, 10]}, "members": [
        {"id": "a", "topics": ["big", "small"], "owned": {"big": [0], "small": [0]}},
        {"id": "b", "topics": ["big", "small"], "owned": {"small": [1, 2]}},
    ]});
    let assign = |flags: &str| run(&format!("assign - --json --balance load{flags}"), group.to_string());
    assert_eq!(assign("").json()["score"]["moved"], 0);
    assert_eq!(assign(" --costs big:3").json()["target"]["a"], json!({"big": [0]}));
    assert!(assign(" --costs bog:3").stderr().contains("--costs names \"bog\""));
    assign(" --costs big").is_refused("TOPIC:NUMBER");
    assign(" --strategy range").is_refused("cannot honour balance=load");
    run("assign - --costs big:3", group.to_string()).is_refused("costs need balance=load");
    assert!(run("assign examples/group.json --balance load", "").stderr().contains("balanced by count"));
}

#[test]
fn a_comparison_sets_load_beside_every_strategy_by_count() {
    let rows = run("assign examples/loads.json --compare --json --balance load", "").json();
    assert_eq!(list(&rows).len(), 8);
    for row in list(&rows) {
        let [strategy, by] = ["strategy", "by"].map(|key| row[key].as_str().unwrap());
        let alone =
            run(&format!("assign examples/loads.json --json --strategy {strategy} --balance {by}"), "");
        assert_eq!(row["score"], alone.json()["score"], "{row}");
    }
}

#[test]
fn in_the_shipped_day_load_ignores_the_spike_and_answers_the_shift() {
    let outcomes = run("simulate examples/simulations/hot-keys.json --json", "").json();
    let [count, load] = list(&outcomes) else { panic!("{outcomes}") };
    assert!(ratio(&count["load"]["mean"]) > 2.0 && ratio(&load["load"]["mean"]) < 1.15);
    let minutes = list(&load["generations"]).iter().map(|it| real(&it["started_ms"]) as u64 / 60_000);
    let minutes: Vec<_> = minutes.collect();
    let answered = list(&load["load"]["samples"]).iter().find(|it| it["at_ms"] == 725 * 60_000).unwrap();
    assert!(ratio(answered) < 1.3, "five windows after the shift: {answered}");
    assert!(!minutes.iter().any(|it| (30..720).contains(it)), "{minutes:?}");
    let yardsticks = |it: &Value| {
        let samples = list(&it["load"]["samples"]).iter();
        let hourly = samples.filter(|it| real(&it["at_ms"]) % 3_600_000.0 == 0.0);
        Vec::from_iter(hourly.map(|it| real(&it["yardstick"])))
    };
    assert_eq!(yardsticks(count), yardsticks(load), "both get the same traffic");
}

#[test]
fn load_events_set_and_scale_the_rates_for_their_times() {
    let outcome = play(json!({"duration_ms": 10_000, "events": [
        {"at_ms": 1000, "event": "load", "factor": 2},
        {"at_ms": 2000, "event": "load", "topic": "t", "partition": 2, "factor": 50, "for_ms": 2000},
        {"at_ms": 5000, "event": "load", "topic": "t", "loads": [1, 3, null, 8]},
    ]}));
    let outcome = outcome.json();
    let expected =
        [(0, "a", 200.0), (1000, "a", 400.0), (2000, "b", 1020.0), (4000, "a", 400.0), (5000, "b", 12.0)];
    assert_eq!(changes(&outcome), expected);
    let mean = (200.0 + 400.0 + 2.0 * 1020.0 + 400.0 + 5.0 * 12.0) / 10.0;
    assert_eq!(
        [&outcome["load"]["mean"]["busiest"], &outcome["load"]["peak"]].map(|it| real(it).round()),
        [mean, 1020.0]
    );
}

#[test]
fn members_act_on_what_they_have_measured_within_five_windows() {
    let config =
        json!({"stickyrack.balance": "load", "stickyrack.load.window.ms": 10_000, "stickyrack.costs": "t:2"});
    let outcome = play(json!({"config": config})).json();
    let [(0, "a", 400.0), (at_ms, _, 220.0)] = changes(&outcome)[..] else { panic!("{outcome}") };
    assert!((25_000..51_000).contains(&at_ms), "{at_ms}");
    assert_eq!((&outcome["client"], &outcome["moved"]), (&json!("stickyrack"), &json!(2)));
}

#[test]
fn the_busiest_member_is_so_for_its_weight() {
    let members =
        json!([{"id": "a", "topics": ["t"], "weight": 300}, {"id": "b", "topics": ["t"], "weight": 100}]);
    let outcome = play(json!({"members": members, "loads": {"t": [90, 90, 90, 90]}, "events": [
        {"at_ms": 0, "event": "load", "factor": 1},
    ]}));
    assert_eq!(changes(&outcome.json())[0].2, 90.0);
}

#[test]
fn noise_stays_within_its_share_and_follows_the_seed() {
    let busiest = |seed: u64| {
        let outcome =
            play(json!({"model": {"load_noise": 0.2, "seed": seed}, "duration_ms": 6_000_000})).json();
        Vec::from_iter(changes(&outcome).iter().map(|it| it.2))
    };
    let loads = busiest(1);
    assert!(loads.iter().all(|it| (160.0..=240.0).contains(it)));
    assert!(loads.iter().any(|&it| it < 180.0) && loads.iter().any(|&it| it > 220.0));
    assert!(loads == busiest(1) && loads != busiest(2));
}

#[test]
fn a_file_without_loads_has_no_word_of_them_in_its_result() {
    let outcome = run("simulate - --json", read("examples/group.json")).json();
    assert!(outcome.get("load").is_none() && outcome.get("balance").is_none());
}

#[test]
fn what_cannot_be_measured_or_played_is_refused() {
    let event = |event: Value| {
        let mut event = event;
        (event["at_ms"], event["event"]) = (json!(0), json!("load"));
        json!({"events": [event]})
    };
    for (extra, words) in [
        (json!({"balance": "load", "client": "java"}), "cannot measure"),
        (json!({"balance": "load", "strategy": "range"}), "cannot honour balance=load"),
        (json!({"balance": "load", "loads": {}}), "needs `loads`"),
        (json!({"balance": "lode"}), "balance: unknown balance"),
        (json!({"loads": {"t": [1]}}), "4 partitions and 1 loads"),
        (json!({"model": {"load_noise": 20}}), "not a share from 0 to 1"),
        (json!({"config": {"stickyrack.load.window.ms": 5}}), "config: load_window_ms"),
        (
            json!({"config": {"stickyrack.load.window.ms": 100}, "duration_ms": u32::MAX}),
            "20,000,000 measurements",
        ),
        (event(json!({})), "needs `loads` or `factor`"),
        (event(json!({"factor": -1})), "`factor` is -1"),
        (event(json!({"factor": 2, "partition": 1})), "`partition` needs `topic`"),
        (event(json!({"factor": 2, "topic": "t", "partition": 4})), "no partition 4"),
        (event(json!({"topic": "t", "loads": [1, 2]})), "4 partitions and 2 loads"),
        (event(json!({"topic": "t", "loads": [1, 2, 3, -4]})), "the load -4"),
        (event(json!({"topic": "t", "loads": [1, 2, 3, 4], "for_ms": 1})), "takes no `for_ms`"),
    ] {
        play(extra).is_refused(words);
    }
}
