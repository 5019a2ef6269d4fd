//! Faults that Kafka's coordinator has had.

use crate::driver::*;

/// KAFKA-9801
#[test]
fn a_static_member_that_restarts_during_sync_causes_another_rebalance() {
    let mut clients = [fixed("a"), fixed("b")];
    let mut driver = Driver::joined(Config::default(), &mut clients);
    let [a, old_b] = &clients;
    let old_sync = driver.sync(old_b, &[]);

    let join = driver.join(&fixed("b"));
    assert_eq!(driver.sync_answer(old_sync).unwrap().error, ErrorCode::FencedInstanceId);
    assert_eq!(driver.blame(), (Cause::StaticMemberRestarted, "b"));
    // These assignments name the old id, and would leave the new one with nothing.
    let stale = driver.sync(a, &clients);
    assert_eq!(driver.sync_answer(stale).unwrap().error, ErrorCode::RebalanceInProgress);

    let led = driver.join_now(&mut a.clone());
    assert_eq!(led.generation, 2);
    assert_eq!(led.members[1].member_id, driver.join_answer(join).unwrap().member_id);
}

/// KAFKA-13435
#[test]
fn a_restarted_static_leader_knows_that_it_leads_and_can_assign_new_partitions() {
    let (mut driver, [_, mut b]) = Driver::stable([fixed("a"), fixed("b")]);
    let mut a = fixed("a");
    let response = driver.join_now(&mut a);
    assert_eq!((&response.leader, response.generation, response.skip_assignment), (&a.id, 1, true));
    // It has every subscription, so it can watch all of the group's topics.
    assert_eq!(Vec::from_iter(response.members.iter().map(|member| &*member.metadata)), [b"t", b"t"]);
    let sync = driver.sync(&a, &[]);
    assert_eq!(driver.sync_answer(sync).unwrap().assignment, b"a");

    // It sees a topic grow, and rejoins with the same bytes.
    let join = driver.join(&a);
    assert_eq!(driver.blame(), (Cause::LeaderRejoined, "a"));
    driver.join_now(&mut b);
    assert!(!driver.join_answer(join).unwrap().skip_assignment);
    driver.sync(&a, &[Client { name: "b and more".into(), ..b.clone() }]);
    let sync = driver.sync(&b, &[]);
    assert_eq!(driver.sync_answer(sync).unwrap().assignment, b"b and more");
}

/// KAFKA-12890
#[test]
fn a_leader_that_never_syncs_is_removed_at_the_deadline() {
    let mut clients = [dynamic("a"), dynamic("b")];
    let mut driver = Driver::joined(Config::default(), &mut clients);
    let [a, b] = &mut clients;
    let sync = driver.sync(b, &[]);
    driver.wait_alive(REBALANCE - 1, &[a]);
    assert_eq!(driver.sync_answer(sync), None);

    driver.wait(1);
    assert_eq!(driver.sync_answer(sync).unwrap().error, ErrorCode::RebalanceInProgress);
    assert_eq!(driver.blame(), (Cause::SyncTimedOut, "a"));
    assert_eq!(driver.heartbeat(a), ErrorCode::UnknownMemberId);
    assert_eq!(driver.join_now(b).leader, b.id);
    driver.sync_all(&clients[1..]);
}

/// KAFKA-10284
#[test]
fn a_restarted_static_members_new_id_survives_a_failover() {
    let (mut driver, [_, old_b]) = Driver::stable([fixed("a"), fixed("b")]);
    let mut b = fixed("b");
    driver.join_now(&mut b);

    driver.group = Coordinator::restore(&driver.group.snapshot()).unwrap();
    driver.now += 10 * SESSION;
    driver.group.handle_failover(driver.now);
    assert_eq!(driver.heartbeat(&b), ErrorCode::None);
    assert_eq!(driver.heartbeat(&old_b), ErrorCode::FencedInstanceId);
    assert_eq!(driver.group.generation(), 1);
}
