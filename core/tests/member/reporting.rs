//! What a member tells its log, the leader and the metrics.

use std::collections::BTreeSet;

use stickyrack_core::{Assignor, Cause, Nearness, Options};

use crate::script::*;

fn metric(script: &Script, name: &str, cause: Option<&str>) -> f64 {
    let samples = script.member.metrics(script.now);
    samples.iter().find(|it| it.name == format!("stickyrack_{name}") && it.cause == cause).unwrap().value
}

fn has_logged(script: &Script, words: &str) -> bool {
    script.commands.iter().any(|it| matches!(it, Command::Log { line, .. } if line.contains(words)))
}

/// What the line says after its figures.
fn lead(leader: &mut Assignor, members: &[(&str, &[u8])]) -> String {
    let group = leader.begin();
    group.add_topic(TOPIC, PARTITIONS).unwrap();
    members.iter().for_each(|(id, bytes)| group.add_member_bytes(id, None, bytes).unwrap());
    leader.assign(0).unwrap();
    let line = leader.report(0.0).unwrap().line;
    leader.on_assignment(1, [], None, 0);
    line.split_once("time=0.00ms").unwrap().1.into()
}

fn joining(cause: Cause) -> Vec<u8> {
    let (mut member, mut bytes) = (Assignor::new(Options::default()), Vec::new());
    member.on_join(cause, 0);
    member.write_subscription([TOPIC], None, [], &mut bytes).unwrap();
    bytes
}

#[test]
fn the_leader_names_who_joined_left_and_asked() {
    let mut leader = Assignor::new(Options::default());
    let (stock, follows, asks) =
        (subscription(&[TOPIC], &[]), joining(Cause::Followed), joining(Cause::Topic));
    assert_eq!(lead(&mut leader, &[("a", &follows), ("b", &stock)]), "");
    assert_eq!(
        lead(&mut leader, &[("a", &asks), ("c", &stock), ("d", &joining(Cause::Started))]),
        r#"; joined: "d" (the consumer has started); joined: "c"; left: "b"; asked: "a" (a topic has changed)"#
    );
    // Another member has led since, so this one cannot know who came and went.
    leader.on_assignment(2, [], None, 0);
    assert_eq!(lead(&mut leader, &[("a", &follows), ("e", &stock)]), "");
}

#[test]
fn a_member_that_overruns_its_poll_interval_tells_its_log_and_the_leader() {
    let mut script = Script::reading(Config { stall_ms: 1_000, ..Config::default() }, &[0, 1]);
    script.tell(Event::Progress { silent_ms: 1_000, finished: &[] });
    assert!(has_logged(&script, "stuck for over its max.poll.interval.ms of 1000"));
    assert_eq!(metric(&script, "partitions_lost_total", None), 2.0);
    assert_eq!(metric(&script, "partitions_held", None), 0.0);
    let leave = sent!(script, Request::Leave { .. });
    script.reply(leave, Body::None);
    script.finish(&[]);
    script.drain();
    script.listen(Change::Lost);
    let bytes =
        take!(script, Command::Send { request: Request::Join { subscription, .. }, .. } => subscription);
    assert_eq!(
        lead(&mut Assignor::new(Options::default()), &[("slow", &bytes)]),
        r#"; joined: "slow" (its application had overrun the poll interval)"#
    );
}

#[test]
fn an_evicted_member_blames_its_session_only_if_it_was_silent_for_that_long() {
    for (pause_ms, cause) in [(46_000, "session_lapsed"), (500, "removed")] {
        let mut script = Script::reading(Config::default(), &[0]);
        script.now += pause_ms;
        script.tell(Event::Timeout);
        let beat = sent!(script, Request::Heartbeat(_));
        script.refuse(beat, ErrorCode::UnknownMemberId);
        assert_eq!(has_logged(&script, "over its session.timeout.ms of 45000"), cause == "session_lapsed");
        script.drain();
        script.listen(Change::Lost);
        script.now += 250;
        script.round(2, &[0]);
        assert_eq!(metric(&script, "rebalances_total", Some(cause)), 1.0);
        assert_eq!(metric(&script, "rebalances_total", Some("started")), 1.0);
        assert_eq!(metric(&script, "rebalance_seconds_total", None), 0.25);
    }
}

#[test]
fn a_commit_that_fails_is_counted() {
    let mut script = Script::reading(Config::default(), &[0]);
    script.tell(Event::Commit { token: 1, offsets: &[at(0, 11)] });
    let commit = sent!(script, Request::Commit { .. });
    script.refuse(commit, ErrorCode::NotCoordinator);
    assert_eq!(metric(&script, "commit_failures_total", None), 1.0);
}

#[test]
fn held_partitions_are_counted_by_where_their_replicas_are() {
    let mut script = Script::reading(Config { rack: Some("a".into()), ..Config::default() }, &[0, 1, 2]);
    script.tell(Event::Doubt);
    let look = sent!(script, Request::Metadata(_));
    let replicas = [[2, 1, 2], [2, 2, 1], [2, 2, 3], [2, 3, 2]].concat();
    let topics = vec![TopicMetadata { name: TOPIC.into(), code: 0, id: 1, replicas }];
    let racks = (1..).zip(["a", "b", "c"].map(String::from)).collect();
    script.reply(look, Body::Metadata(Metadata { racks, topics }));
    let counts =
        ["held", "off_leader", "remote"].map(|it| metric(&script, &format!("partitions_{it}"), None));
    assert_eq!(counts, [3.0, 2.0, 1.0]);
    assert_eq!(Nearness::of(None, [None, None]), Nearness::OnLeader, "a cluster without racks");
}

fn metrics_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    words.filter(|word| word.starts_with("stickyrack_")).collect()
}

#[test]
fn the_manual_the_alerts_and_the_dashboard_use_the_real_names() {
    let real: BTreeSet<_> = Member::new(Options::default()).metrics(0).iter().map(|it| it.name).collect();
    let read = |path| std::fs::read_to_string(format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let [manual, alerts, dashboard] =
        &["docs/monitoring.md", "examples/monitoring/alerts.yml", "examples/monitoring/dashboard.json"]
            .map(read);
    assert_eq!(metrics_in(manual), real);
    for used in [metrics_in(alerts), metrics_in(dashboard)] {
        assert!(!used.is_empty() && used.is_subset(&real), "{used:?}");
    }
    let matched = alerts.split_once("cause=~\"").unwrap().1.split_once('"').unwrap().0;
    assert!(matched.split('|').all(|label| Cause::of_label(label).is_some()));

    let rows = manual.split_once("| `cause` | in words").unwrap().1.lines().skip(2);
    for (code, (cause, row)) in (1..).zip(Cause::ALL.iter().zip(rows)) {
        assert!(row.starts_with(&format!("| `{}` | {} |", cause.label(), cause.reason())), "{row}");
        assert_eq!(*cause as u8, code);
    }
}
