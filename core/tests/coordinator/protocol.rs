//! What each request does.

use stickyrack_core::ErrorKind;

use crate::allocator::retained_bytes;
use crate::driver::*;

#[test]
fn a_new_member_fetches_its_id_before_it_joins() {
    let mut driver = Driver::new(Config::default());
    let mut a = Client { version: 4, ..dynamic("a") };
    assert_eq!(driver.join_now(&mut a).error, ErrorCode::MemberIdRequired);
    assert_eq!(driver.group.state(), State::Empty);
    let join = driver.join(&a);
    driver.wait(3_000);
    let response = driver.join_answer(join).unwrap();
    assert_eq!((response.generation, &response.leader), (1, &a.id));
}

#[test]
fn the_vote_goes_to_the_favourite_among_protocols_that_all_support() {
    let winner = |offers: &[&[&'static str]]| {
        let mut clients = Vec::from_iter(offers.iter().map(|names| dynamic("m").offering(names)));
        Driver::joined(Config::default(), &mut clients).group.describe().protocol_name.unwrap()
    };
    assert_eq!(winner(&[&["x", "y"], &["y", "x"], &["y", "x"]]), "y");
    assert_eq!(winner(&[&["x", "y"], &["x", "y"], &["y"]]), "y");
    assert_eq!(winner(&[&["x", "x", "y"], &["x"]]), "x");
    let (one, other) = (["range", "cooperative-sticky"], ["cooperative-sticky", "range"]);
    assert_eq!(winner(&[&one, &other]), winner(&[&other, &one]));
}

#[test]
fn a_join_that_does_not_fit_is_refused_and_changes_nothing() {
    let mut driver = Driver::joined(Config { max_size: 2, ..Config::default() }, &mut [dynamic("a")]);
    let before = driver.group.describe();
    let b = dynamic("b");
    let strange = dynamic("b").offering(&["other"]);
    let unknown = Identity { member_id: "nobody", instance_id: None };
    for (request, error) in [
        (JoinRequest { session_timeout_ms: 5_999, ..b.request() }, ErrorCode::InvalidSessionTimeout),
        (JoinRequest { session_timeout_ms: -10_000, ..b.request() }, ErrorCode::InvalidSessionTimeout),
        (JoinRequest { protocol_type: "connect", ..b.request() }, ErrorCode::InconsistentGroupProtocol),
        (strange.request(), ErrorCode::InconsistentGroupProtocol),
        (JoinRequest { member: unknown, ..b.request() }, ErrorCode::UnknownMemberId),
    ] {
        let token = driver.send_join(&request);
        assert_eq!(driver.join_answer(token).unwrap().error, error);
        assert_eq!(driver.group.describe(), before);
    }
}

#[test]
fn a_full_group_refuses_one_more() {
    let config = Config { max_size: 2, ..Config::default() };
    let mut driver = Driver::joined(config, &mut [dynamic("a"), dynamic("b")]);
    assert_eq!(driver.join_now(&mut dynamic("c")).error, ErrorCode::GroupMaxSizeReached);
    assert_eq!(driver.group.state(), State::CompletingRebalance);
}

#[test]
fn settings_have_kafkas_names() {
    let parsed = Config::parse([
        ("group.min.session.timeout.ms", "1"),
        ("group.max.session.timeout.ms", "2"),
        ("group.initial.rebalance.delay.ms", "3"),
        ("group.max.size", "4"),
        ("seed", "5"),
    ]);
    let expected = Config {
        min_session_timeout_ms: 1,
        max_session_timeout_ms: 2,
        initial_rebalance_delay_ms: 3,
        max_size: 4,
        seed: 5,
    };
    assert_eq!(parsed, Ok(expected));
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (key, value) in [
        ("group.max.session.timeout.ms", "5999"),
        ("group.max.size", "0"),
        ("group.max.size", "-1"),
        ("seed", "1.5"),
        ("group.size", "1"),
    ] {
        let error = Config::parse([(key, value)]).and_then(Coordinator::new).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        assert!(error.to_string().contains(key), "{error}");
    }
}

#[test]
fn a_follower_rebalances_only_with_other_bytes() {
    let (mut driver, [_, mut b]) = Driver::stable([dynamic("a"), dynamic("b")]);
    assert_eq!(driver.join_now(&mut b).generation, 1);
    assert_eq!(driver.group.state(), State::Stable);
    b.protocols[0].metadata = b"other";
    driver.join(&b);
    assert_eq!(driver.blame(), (Cause::MetadataChanged, "b"));
}

#[test]
fn a_static_restart_keeps_the_generation_and_the_assignment_and_fences_the_old_id() {
    let (mut driver, [_, old]) = Driver::stable([fixed("a"), fixed("b")]);
    let mut new = fixed("b");
    new.protocols[0].metadata = b"other topics";
    assert_eq!(driver.join_now(&mut new).generation, 1);
    let sync = driver.sync(&new, &[]);
    assert_eq!(driver.sync_answer(sync).unwrap().assignment, b"b");
    assert_eq!(driver.heartbeat(&old), ErrorCode::FencedInstanceId);
    assert_eq!(driver.leave(old.identity()), ErrorCode::FencedInstanceId);
    assert_eq!(driver.group.rebalances().count(), 1);
}

#[test]
fn a_restarted_static_leader_before_version_9_is_told_its_old_id_leads() {
    let (mut driver, [old]) = Driver::stable([fixed("a")]);
    let response = driver.join_now(&mut Client { version: 8, ..fixed("a") });
    assert_eq!((response.leader, response.members.len(), response.skip_assignment), (old.id, 0, false));
}

#[test]
fn a_static_restart_that_changes_the_vote_rebalances() {
    let (mut driver, _) = Driver::stable([fixed("a").offering(&["x", "y"])]);
    let response = driver.join_now(&mut fixed("a").offering(&["y", "x"]));
    assert_eq!((response.generation, response.protocol_name.as_deref()), (2, Some("y")));
    assert_eq!(driver.blame(), (Cause::ProtocolChanged, "a"));
}

#[test]
fn a_leader_removed_by_instance_id_is_followed_by_the_oldest_member() {
    let (mut driver, [_, b, mut c]) = Driver::stable([fixed("a"), dynamic("b"), dynamic("c")]);
    assert_eq!(driver.leave(fixed("z").identity()), ErrorCode::UnknownMemberId);
    assert_eq!(driver.leave(fixed("a").identity()), ErrorCode::None);
    let record = driver.group.rebalances().next_back().unwrap();
    assert_eq!((record.cause, record.generation), (Cause::Left, 2));
    assert_eq!((record.instance_id.as_deref(), record.reason.as_deref()), (Some("a"), Some("closing")));
    driver.join(&b);
    assert_eq!(Vec::from_iter(driver.group.describe().members.iter().map(|m| m.awaited)), [false, true]);
    assert_eq!(driver.join_now(&mut c).leader, b.id);
}

#[test]
fn commits_are_fenced_by_generation() {
    use ErrorCode::{IllegalGeneration, None, RebalanceInProgress, UnknownMemberId};
    let commit = |driver: &mut Driver, member: Identity, generation| {
        [false, true]
            .map(|transactional| driver.group.handle_commit(driver.now, member, generation, transactional))
    };
    let nobody = Identity::default();
    assert_eq!(commit(&mut Driver::new(Config::default()), nobody, -1), [None, None]);

    let mut clients = [dynamic("a")];
    let driver = &mut Driver::joined(Config::default(), &mut clients);
    let a = clients[0].identity();
    assert_eq!(commit(driver, a, 1), [RebalanceInProgress, None]);
    driver.sync_all(&clients);
    assert_eq!(commit(driver, a, 1), [None, None]);
    assert_eq!(commit(driver, a, 0), [IllegalGeneration; 2]);
    assert_eq!(commit(driver, nobody, -1), [UnknownMemberId, None]);
    driver.join(&dynamic("b"));
    assert_eq!(commit(driver, a, 1), [None, None]);
    driver.join(&clients[0]);
    assert_eq!(commit(driver, a, 1), [IllegalGeneration; 2]);
}

#[test]
fn only_an_empty_group_can_be_deleted_and_it_stays_dead() {
    let (mut driver, [a]) = Driver::stable([dynamic("a")]);
    assert_eq!(driver.group.handle_delete(driver.now), ErrorCode::NonEmptyGroup);
    driver.leave(a.identity());
    assert_eq!(driver.group.handle_delete(driver.now), ErrorCode::None);
    assert_eq!(driver.join_now(&mut dynamic("b")).error, ErrorCode::CoordinatorNotAvailable);
    assert_eq!(driver.heartbeat(&a), ErrorCode::CoordinatorNotAvailable);
    assert_eq!(driver.group.handle_delete(driver.now), ErrorCode::GroupIdNotFound);
    assert_eq!((driver.group.state(), driver.group.poll_timeout()), (State::Dead, None));
}

#[test]
fn the_history_is_bounded() {
    let (mut driver, [a]) = Driver::stable([dynamic("a")]);
    let reason = "é".repeat(1_000);
    for _ in 0..100 {
        driver.send_join(&JoinRequest { reason: Some(&reason), ..a.request() });
        driver.sync(&a, &[]);
    }
    let generations = driver.group.rebalances().map(|record| record.generation);
    assert_eq!(Vec::from_iter(generations), Vec::from_iter(38..=101));
    assert_eq!(driver.group.rebalances().next().unwrap().reason, Some("é".repeat(255)));
}

#[test]
fn members_are_found_and_memory_stays_level_while_others_come_and_go() {
    let (driver, [a, b]) = Driver::stable([fixed("a"), dynamic("b")]);
    let (mut group, now) = (driver.group, driver.now);
    let mut churn = |rounds: u64| {
        for round in 0..rounds {
            let visitor = fixed(["x", "y", "z"][round as usize % 3]);
            group.handle_join(now, round, &visitor.request());
            if round % 2 == 0 {
                assert_eq!(group.handle_leave(now, &[visitor.identity()], None), [ErrorCode::None]);
            }
            while group.poll_reply().is_some() {}
            for member in [&a, &b] {
                assert_eq!(group.handle_heartbeat(now, member.identity(), 1), ErrorCode::RebalanceInProgress);
            }
        }
    };
    churn(60);
    assert!(retained_bytes(|| churn(6_000)) < 1_000);
}

#[test]
fn an_instance_id_must_be_the_members_own() {
    let (mut driver, [ab, a, c]) = Driver::stable([fixed("ab"), fixed("a"), dynamic("c")]);
    let mut heartbeat = |member_id, instance_id| {
        driver.group.handle_heartbeat(driver.now, Identity { member_id, instance_id }, 1)
    };
    assert_eq!(heartbeat(&ab.id, Some("a")), ErrorCode::FencedInstanceId);
    assert_eq!(heartbeat(&c.id, Some("c")), ErrorCode::UnknownMemberId);
    assert_eq!(heartbeat(&c.id, Some("")), ErrorCode::UnknownMemberId);
    assert_eq!(heartbeat(&a.id, None), ErrorCode::None);
}
