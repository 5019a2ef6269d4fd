//! The log line, the warnings and the counters.

use serde_json::json;
use stickyrack_core::{Assignor, Locality, Options};

use crate::run::{assign, assign_with, group, subscription};

#[test]
fn the_log_line_and_the_counters_agree() {
    let group = group(json!({"topics": {"t": [["x"], ["x"], ["x"], ["y"]]}, "members": [
        {"id": "a", "rack": "x", "topics": ["t"], "owned": {"t": [0, 1, 2, 3]}},
        {"id": "b", "rack": "y", "topics": ["t"]},
        {"id": "c\nERROR", "rack": "y", "topics": ["gone"]},
    ]}));
    let mut leader = Assignor::new(Options::default());
    assert_eq!(leader.report(1.0), None);
    assign_with(&mut leader, &group, 0);
    let report = leader.report(1.5).unwrap();
    let figures = "members=3 partitions=4 moved=2 withheld=2 remote=25.0% off_leader=25.0% time=1.50ms";
    assert_eq!(
        report.line,
        format!(r#"stickyrack cooperative-sticky: {figures}; warning: idle members: "c\nERROR""#)
    );
    assert!(report.has_warnings);
    let counters =
        [("led-total", 1.0), ("members", 3.0), ("partitions", 4.0), ("moved", 2.0), ("withheld", 2.0)];
    assert_eq!(leader.stats(0)[3..8], counters);
    assert_eq!(
        leader.stats(0)[8..],
        [("remote-share", 0.25), ("off-leader-share", 0.25), ("assign-time-ms", 1.5), ("warnings", 1.0)]
    );
}

#[test]
fn the_rate_counts_the_last_hour() {
    let mut member = Assignor::new(Options::default());
    let read =
        |member: &Assignor, minute: u64| member.stats(minute * 60_000).map(|counter| counter.1)[..3].to_vec();
    assert_eq!(read(&member, 0), [0.0, 0.0, -1.0]);
    [0, 30, 30, 60].into_iter().for_each(|minute| member.on_assignment(1, [], None, minute * 60_000));
    assert_eq!(read(&member, 61), [4.0, 3.0, 60.0]);
    assert_eq!(read(&member, 95), [4.0, 1.0, 2100.0]);
}

#[test]
fn racks_that_cannot_match_are_warned_of_unless_locality_is_off() {
    let group = group(json!({"topics": {"t": [["x"], ["x"], ["x"]]}, "members": [
        {"id": "a", "rack": "x", "topics": ["t"]}, {"id": "b", "rack": "X", "topics": ["t"]}, {"id": "c", "topics": ["t"]},
    ]}));
    let expected = [
        r#"members are in racks where no broker has a replica: "X""#,
        r#"members with no rack count as remote: "c""#,
    ];
    assert_eq!(assign(&group, Options::default()).warnings, expected);
    assert!(assign(&group, Options { locality: Locality::Off, ..Options::default() }).warnings.is_empty());
}

#[test]
fn a_member_that_asks_for_nothing_is_not_idle() {
    let group = group(json!({"topics": {}, "members": [{"id": "a", "topics": []}]}));
    assert!(assign(&group, Options::default()).warnings.is_empty());
}

#[test]
fn brokers_with_racks_and_members_without_are_warned_of() {
    let with = |topic| group(json!({"topics": {"t": topic}, "members": [{"id": "a", "topics": ["t"]}]}));
    let expected =
        r#"brokers have racks and no member has one (set each client's rack, or locality=off): "a""#;
    assert_eq!(assign(&with(json!([["x"]])), Options::default()).warnings, [expected]);
    assert!(assign(&with(json!([[null]])), Options::default()).warnings.is_empty());
    let off = Options { locality: Locality::Off, ..Options::default() };
    assert!(assign(&with(json!([["x"]])), off).warnings.is_empty());
}

#[test]
fn the_leader_warns_of_members_whose_options_differ() {
    let member = group(json!({"topics": {}, "members": [{"id": "", "topics": ["t"]}]})).members.remove(0);
    let mut leader = Assignor::new(Options::default());
    let input = leader.begin();
    input.add_topic("t", 6).unwrap();
    for id in ["same", "a", "b", "c", "d", "e"] {
        let locality = if id == "same" { Locality::Nearest } else { Locality::Leader };
        input
            .add_member_bytes(id, None, &subscription(&member, Options { locality, ..Options::default() }))
            .unwrap();
    }
    let expected = r#"members whose options differ from the leader's (locality=nearest, spread=tiebreak, balance=count): "a", "b", "c" and 2 more"#;
    assert_eq!(leader.assign(0).unwrap().warnings(), [expected]);
}
