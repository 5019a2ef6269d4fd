//! What the simulation cannot see: exact requests, errors that end a member, times and allocations.

use stickyrack_core::{ErrorKind, Options};

use crate::allocator::allocations;
use crate::script::*;

fn fixed() -> Config {
    Config { instance_id: Some("pod-0".into()), ..Config::default() }
}

fn peer(member_id: &str, instance_id: Option<&str>, subscription: Vec<u8>, assigned: &[i32]) -> Peer {
    let (member_id, instance_id) = (member_id.into(), instance_id.map(Into::into));
    Peer { member_id, instance_id, subscription, assignment: assignment(assigned) }
}

fn describe(script: &mut Script, members: Vec<Peer>) {
    let ticket = sent!(script, Request::Describe);
    script.reply(ticket, Body::Group(Description { is_stable: true, members }));
}

/// A static member returns to a group in which it read 0 and 1, and another reads `others`.
fn return_to_group(old_topics: &[&str], others: &[i32]) -> Script {
    let group = |me: &str, topics: &[&str]| {
        let other = peer("other", None, subscription(&[TOPIC], &[]), others);
        vec![peer(me, Some("pod-0"), subscription(topics, &[]), &[0, 1]), other]
    };
    let mut script = Script::start(fixed());
    describe(&mut script, group("old me", old_topics));
    script.round(7, &[0, 1]);
    if has!(script, Command::Send { request: Request::Describe, .. }) {
        describe(&mut script, group("me", &[TOPIC]));
    }
    script.acquire();
    script.pass(100);
    script
}

#[test]
fn a_static_restart_that_changes_nothing_costs_no_rebalance() {
    let script = return_to_group(&[TOPIC], &[2, 3]);
    assert!(
        has!(script, Command::Settled) && !has!(script, Command::Send { request: Request::Join { .. }, .. })
    );
}

#[test]
fn a_static_member_that_returns_with_other_topics_rejoins() {
    let script = return_to_group(&[TOPIC, "old"], &[2, 3]);
    assert!(has!(script, Command::Send { request: Request::Join { .. }, .. }));
}

#[test]
fn a_static_member_that_returns_to_an_unread_partition_rejoins() {
    let script = return_to_group(&[TOPIC], &[2]);
    assert!(
        has!(script, Command::Send { request: Request::Join { .. }, .. }) && !has!(script, Command::Settled)
    );
}

#[test]
fn a_static_member_that_returns_looks_for_unread_partitions_only_when_it_knows_its_topics() {
    let mut script = Script::start(fixed());
    describe(&mut script, vec![peer("old me", Some("pod-0"), subscription(&[TOPIC], &[]), &[0])]);
    let (join, member_id) = (sent!(script, Request::Join { .. }), "me".into());
    script.reply(join, Body::Join(Joined { generation: 7, member_id, ..Joined::default() }));
    let look = sent!(script, Request::Metadata(_));
    script.reply(look, metadata(0, ErrorCode::UnknownServerError.code()));
    let sync = sent!(script, Request::Sync { .. });
    script.reply(sync, Body::Sync(&assignment(&[0])));
    assert!(!has!(script, Command::Send { request: Request::Describe, .. }));
    script.pass(200);
    let look = sent!(script, Request::Metadata(_));
    script.reply(look, metadata(1, 0));
    sent!(script, Request::Describe);
}

#[test]
fn a_newcomer_under_a_stock_leader_settles_only_with_its_share() {
    let mut script = Script::start(Config::default());
    script.round(1, &[]);
    let other = peer("other", None, subscription(&[TOPIC], &[0, 1, 2, 3]), &[0, 1]);
    describe(&mut script, vec![other, peer("me", None, subscription(&[TOPIC], &[]), &[])]);
    script.pass(100);
    assert!(!has!(script, Command::Settled));
    script.hear_of_rebalance();
    script.round(2, &[2, 3]);
    script.acquire();
    assert!(has!(script, Command::Settled));
}

#[test]
fn heartbeats_burst_after_a_sync_and_then_come_twice_a_second() {
    let mut script = Script::start(Config::default());
    script.round(1, &[0]);
    script.acquire();
    let (synced_at, burst) = (script.now, script.pass(2_000));
    assert!(burst[1] - synced_at <= 15 && burst.len() <= 4 + 11, "{burst:?}");
    assert_eq!(script.pass(10_000).len(), 20);
}

#[test]
fn a_late_heartbeat_does_not_put_the_member_out_of_step() {
    let [mut punctual, mut late] = [(); 2].map(|()| Script::reading(Config::default(), &[0]));
    late.now = late.member.deadline().unwrap() + 130;
    late.tell(Event::Timeout);
    punctual.pass(late.now - punctual.now);
    late.pass(0);
    assert_eq!(late.pass(2_000), punctual.pass(2_000));
}

#[test]
fn an_interval_that_the_user_chose_is_kept() {
    let mut script = Script::reading(Config { heartbeat_ms: Some(2_000), ..Config::default() }, &[0]);
    script.pass(4_000);
    assert_eq!(script.pass(10_000).len(), 5);
}

#[test]
fn a_slow_record_holds_its_partition_but_not_the_group() {
    let mut script = Script::reading(Config::default(), &[0, 1]);
    script.hear_of_rebalance();
    script.round(2, &[0]);
    script.pass_with(6_000, Some(ErrorCode::RebalanceInProgress));
    let bytes =
        take!(script, Command::Send { request: Request::Join { subscription, .. }, .. } => subscription);
    let both = [0, 1, b't', 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1];
    assert!(bytes.windows(both.len()).any(|window| window == both), "it still claims both");
    assert!(script.member.deliver_until() > script.now && !has!(script, Command::Forget(_)));
}

#[test]
fn commits_go_on_during_a_join_and_later_ones_merge() {
    let mut script = Script::reading(Config::default(), &[0, 1]);
    script.hear_of_rebalance();
    assert!(script.member.is_joining());
    for (token, position) in (1..).zip([at(0, 11), at(0, 12), at(1, 11), at(0, 13)]) {
        script.tell(Event::Commit { token, offsets: &[position] });
    }
    for expected in [vec![(0, 11)], vec![(0, 13), (1, 11)]] {
        let (ticket, sent) = take!(script, Command::Send { ticket, request: Request::Commit { offsets, .. } } => (ticket, offsets));
        assert_eq!(offsets(&sent), expected);
        assert!(!has!(script, Command::Send { request: Request::Commit { .. }, .. }));
        script.reply(ticket, Body::None);
    }
    for expected in 1..=4 {
        assert_eq!(take!(script, Command::Committed { token, code } => (token, code)), (expected, 0));
    }
}

#[test]
fn commits_that_keep_coming_do_not_hold_up_a_handover() {
    let mut script = Script::reading(Config::default(), &[0, 1]);
    script.hear_of_rebalance();
    script.round(2, &[0]);
    script.tell(Event::Commit { token: 1, offsets: &[at(1, 11)] });
    script.drain();
    let answer_behind_the_next = |script: &mut Script, token| {
        let ticket = sent!(script, Request::Commit { .. });
        script.tell(Event::Commit { token, offsets: &[at(1, 11)] });
        script.reply(ticket, Body::None);
    };
    answer_behind_the_next(&mut script, 2);
    script.listen(Change::Revoked);
    assert!(!has!(script, Command::Forget(_)));
    answer_behind_the_next(&mut script, 3);
    assert!(has!(script, Command::Forget(_)));
}

#[test]
fn a_deleted_topic_fails_only_the_commit_that_names_it() {
    let mut script = Script::reading(Config::default(), &[0]);
    let gone = Position::new("gone", 0, 5);
    for (token, position) in (1..).zip([at(0, 11), gone.clone(), at(0, 12)]) {
        script.tell(Event::Commit { token, offsets: &[position] });
    }
    let first = sent!(script, Request::Commit { .. });
    script.reply(first, Body::None);
    let second = sent!(script, Request::Commit { .. });
    script.reply(second, Body::Offsets(&[(gone, 3)]));
    for expected in [(1, 0), (2, 3), (3, 0)] {
        assert_eq!(take!(script, Command::Committed { token, code } => (token, code)), expected);
    }
}

#[test]
fn a_commit_in_the_assigned_listener_moves_the_start() {
    let mut script = Script::start(Config::default());
    script.round(1, &[0]);
    let ticket = sent!(script, Request::Offsets(_));
    script.reply(ticket, Body::Offsets(&[(at(0, 10), 0)]));
    script.tell(Event::Commit { token: 1, offsets: &[at(0, 3)] });
    script.listen(Change::Assigned);
    assert_eq!(take!(script, Command::Start(partitions) => offsets(&partitions)), [(0, 3)]);
}

#[test]
fn an_offset_fetch_that_fails_is_not_nothing_committed() {
    for error in [ErrorCode::CoordinatorLoadInProgress, ErrorCode::NotCoordinator] {
        let mut script = Script::start(Config::default());
        script.round(1, &[0]);
        let ticket = sent!(script, Request::Offsets(_));
        script.tell(Event::Reply { ticket, code: error.code(), body: Body::Offsets(&[]) });
        assert!(!has!(script, Command::Hold(_)));
        script.pass(100);
        script.acquire();
        assert_eq!(take!(script, Command::Start(partitions) => offsets(&partitions)), [(0, 10)]);
    }
}

#[test]
fn a_topic_that_is_made_again_is_read_from_its_start() {
    let mut script = Script::reading(Config::default(), &[0]);
    script.tell(Event::Doubt);
    let look = sent!(script, Request::Metadata(_));
    script.reply(look, metadata(2, 0));
    script.drain();
    script.listen(Change::Lost);
    script.acquire();
    assert_eq!(take!(script, Command::Start(partitions) => offsets(&partitions)), [(0, 0)]);
}

#[test]
fn a_commit_for_a_partition_that_is_not_held_does_not_outlast_its_topic() {
    let mut script = Script::start(Config::default());
    script.round(1, &[]);
    script.pass(1_000);
    script.tell(Event::Doubt);
    script.tell(Event::Commit { token: 1, offsets: &[at(0, 12)] });
    let look = sent!(script, Request::Metadata(_));
    script.reply(look, metadata(2, 0));
    assert_ne!(take!(script, Command::Committed { code, .. } => code), 0);
    assert!(!has!(script, Command::Send { request: Request::Commit { .. }, .. }));
}

#[test]
fn nothing_is_committed_for_a_topic_that_was_seen_missing() {
    let mut script = Script::reading(Config::default(), &[0]);
    script.tell(Event::Doubt);
    let look = sent!(script, Request::Metadata(_));
    let missing = ErrorCode::UnknownTopicOrPartition.code();
    script.reply(look, metadata(0, missing));
    script.finish(&[at(0, 20)]);
    script.tell(Event::CommitFinished { token: Some(1) });
    assert_eq!(take!(script, Command::Committed { code, .. } => code), missing);
    script.tell(Event::Stop);
    script.drain();
    script.listen(Change::Revoked);
    assert!(!has!(script, Command::Send { request: Request::Commit { .. }, .. }));
}

#[test]
fn a_coordinator_that_stays_away_pauses_the_member_and_does_not_end_it() {
    let mut script = Script::reading(Config::default(), &[0]);
    script.pass_with(3_600_000, None);
    assert!(script.member.deliver_until() <= script.now);
    assert!(has!(script, Command::Log { level: Level::Warning, .. }) && !has!(script, Command::Halt { .. }));
    script.pass(31_000);
    assert!(script.member.deliver_until() > script.now);
    assert_eq!(script.member.identity().generation, 1);
}

#[test]
fn an_idle_join_connection_is_not_used_again() {
    let mut script = Script::start(Config::default());
    script.round(1, &[0]);
    script.acquire();
    script.pass(3_000);
    assert!(has!(script, Command::HangUp { lane: Lane::Join, find_again: false }));
}

#[test]
fn only_fencing_a_refused_right_no_common_protocol_and_bad_settings_end_a_member() {
    for code in (-1..130).filter(|&code| code != 0) {
        let mut script = Script::start(Config::default());
        let ticket = sent!(script, Request::Join { .. });
        script.tell(Event::Reply { ticket, code, body: Body::None });
        script.pass(100);
        if [23, 24, 26, 29, 30, 31, 33, 35, 58, 82].contains(&code) {
            assert_eq!(take!(script, Command::End(Some(Failure { code, .. })) => code), code);
        } else {
            sent!(script, Request::Join { .. });
        }
    }
}

#[test]
fn a_login_that_fails_after_one_has_worked_is_tried_again() {
    let mut script = Script::reading(Config::default(), &[0]);
    assert!(script.pass_with(5_000, Some(ErrorCode::SaslAuthenticationFailed)).len() > 3);
    assert!(!has!(script, Command::Halt { .. }));
}

#[test]
fn an_evicted_member_joins_under_its_old_id_so_that_it_cannot_fence_a_successor() {
    let mut script = return_to_group(&[TOPIC], &[2, 3]);
    script.pass_with(500, Some(ErrorCode::UnknownMemberId));
    script.drain();
    script.listen(Change::Lost);
    let (ticket, id) = take!(script, Command::Send { ticket, request: Request::Join { member_id, .. } } => (ticket, member_id));
    assert_eq!(&*id, "me");
    script.refuse(ticket, ErrorCode::FencedInstanceId);
    assert!(take!(script, Command::End(Some(failure)) => failure).message.contains("\"pod-0\""));
}

#[test]
fn a_stop_commits_and_leaves_while_the_coordinator_holds_its_join() {
    let mut script = Script::reading(Config::default(), &[0]);
    script.hear_of_rebalance();
    script.tell(Event::Stop);
    script.finish(&[at(0, 20)]);
    script.drain();
    let commit = sent!(script, Request::Commit { .. });
    script.reply(commit, Body::None);
    script.listen(Change::Revoked);
    let leave = sent!(script, Request::Leave { .. });
    script.reply(leave, Body::None);
    assert!(has!(script, Command::End(None)) && script.member.deadline().is_none());
}

#[test]
fn a_stop_ends_within_seconds_when_nothing_answers() {
    let mut script = Script::reading(Config::default(), &[0]);
    script.tell(Event::Stop);
    script.finish(&[at(0, 20)]);
    script.drain();
    script.pass_with(5_000, None);
    script.listen(Change::Revoked);
    script.pass_with(2_000, None);
    assert!(has!(script, Command::End(None)));
}

#[test]
fn a_retiring_member_reads_on_until_it_is_revoked_and_leaves_even_if_static() {
    let mut script = return_to_group(&[TOPIC], &[2, 3]);
    script.tell(Event::Retire);
    assert!(script.commands.iter().any(|command| {
        matches!(command, Command::Send { request: Request::Join { topics, .. }, .. } if topics.is_empty())
    }));
    assert!(!has!(script, Command::Halt { .. }) && script.member.deliver_until() > script.now);
    script.round(8, &[]);
    script.drain();
    script.listen(Change::Revoked);
    script.pass(10);
    sent!(script, Request::Leave { .. });
}

#[test]
fn a_stuck_application_loses_its_partitions_and_the_member_returns_with_it() {
    let mut script = Script::reading(Config { stall_ms: 3_000, ..Config::default() }, &[0]);
    script.tell(Event::Progress { silent_ms: 3_000, finished: &[] });
    assert!(has!(script, Command::Halt { is_lost: true, .. }));
    let leave = sent!(script, Request::Leave { .. });
    script.reply(leave, Body::None);
    script.drain();
    script.listen(Change::Lost);
    script.pass(60_000);
    assert!(!has!(script, Command::Send { request: Request::Join { .. }, .. }));
    script.finish(&[]);
    sent!(script, Request::Join { .. });
}

#[test]
fn a_standby_that_has_had_nothing_to_read_is_not_stuck() {
    let mut script = Script::start(Config { stall_ms: 3_000, ..Config::default() });
    script.round(1, &[]);
    script.pass(10_000);
    script.tell(Event::Progress { silent_ms: 10_000, finished: &[] });
    script.hear_of_rebalance();
    script.round(2, &[0]);
    script.acquire();
    assert!(has!(script, Command::Start(_)) && !has!(script, Command::Halt { .. }));
}

#[test]
fn bad_settings_and_a_reply_of_the_wrong_kind_are_refused() {
    let config = Config { heartbeat_ms: Some(45_000), ..Config::default() };
    let error = Member::new(Options::default()).handle(0, Event::Start(config)).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidOption && error.to_string().contains("heartbeat interval"));

    let mut script = Script::start(Config::default());
    let ticket = sent!(script, Request::Join { .. });
    let error = script.member.handle(script.now, Event::Reply { ticket, code: 0, body: Body::Sync(&[]) });
    assert_eq!(error.unwrap_err().to_string(), "the reply to JoinGroup has the wrong body");
}

#[test]
fn heartbeats_and_commits_allocate_nothing() {
    let config = Config { metadata_age_ms: u32::MAX, ..Config::default() };
    let Script { mut member, mut now, .. } = Script::reading(config, &[0, 1, 2, 3]);
    let mut requests = [0, 0];
    let mut run = |offsets: std::ops::Range<i64>| {
        for offset in offsets {
            now = member.deadline().unwrap();
            let finished = [at(0, offset), at(3, offset)];
            member.handle(now, Event::Progress { silent_ms: 0, finished: &finished }).unwrap();
            if offset % 3 == 0 {
                member
                    .handle(now, Event::Commit { token: offset as u32, offsets: &[at(1, offset)] })
                    .unwrap();
            }
            while let Some(command) = member.poll_command() {
                if let Command::Send { ticket, request } = command {
                    requests[usize::from(matches!(request, Request::Commit { .. }))] += 1;
                    drop(request);
                    member.handle(now, Event::Reply { ticket, code: 0, body: Body::None }).unwrap();
                }
            }
        }
    };
    run(11..100);
    assert_eq!(allocations(|| run(100..1_100)), 0);
    assert!(requests[0] > 900 && requests[1] > 400, "{requests:?}");
}
