//! Deadlines, to the millisecond.

use crate::allocator::allocations;
use crate::driver::*;

#[test]
fn the_initial_delay_repeats_while_members_arrive_up_to_the_rebalance_timeout() {
    let mut driver = Driver::new(Config::default());
    let first = driver.join(&dynamic("first"));
    while driver.join_answer(first).is_none() {
        driver.join(&dynamic("another"));
        driver.wait(1_000);
    }
    assert_eq!(driver.now, REBALANCE);
}

#[test]
fn a_session_ends_one_timeout_after_the_last_heartbeat() {
    let (mut driver, [a, b]) = Driver::stable([dynamic("a"), dynamic("b")]);
    driver.wait(1_234);
    driver.heartbeat(&b);
    let expiry = driver.now + SESSION;
    driver.wait_alive(SESSION - 1, &[&a]);
    assert_eq!((driver.group.state(), driver.group.poll_timeout()), (State::Stable, Some(expiry)));
    driver.wait(1);
    assert_eq!(driver.heartbeat(&a), ErrorCode::RebalanceInProgress);
    assert_eq!(driver.blame(), (Cause::SessionExpired, "b"));
}

#[test]
fn the_rebalance_timeout_removes_absent_dynamic_members_and_keeps_static_ones() {
    let (mut driver, [a, b, c]) = Driver::stable([fixed("a"), dynamic("b"), dynamic("c")]);
    let join = driver.join(&c.clone().offering(&["range", "other"]));
    // The member that waits sends no heartbeat for three sessions.
    driver.wait_alive(REBALANCE - 1, &[&a, &b]);
    assert_eq!(driver.join_answer(join), None);
    driver.wait(1);
    assert_eq!(driver.join_answer(join).unwrap().leader, c.id);
    assert_eq!(driver.names(), ["a", "c"]);
    assert_eq!(driver.group.rebalances().next_back().unwrap().absent, [a.id, b.id]);
}

#[test]
fn a_rebalance_waits_for_a_promised_id_until_it_lapses() {
    let (mut driver, [a]) = Driver::stable([dynamic("a")]);
    driver.join(&Client { version: 4, ..dynamic("b") });
    let join = driver.join(&a);
    driver.wait(SESSION - 1);
    assert_eq!(driver.join_answer(join), None);
    driver.wait(1);
    assert_eq!(driver.join_answer(join).unwrap().generation, 2);
}

#[test]
fn a_late_call_acts_on_each_deadline_at_its_own_time() {
    let (mut driver, _) = Driver::stable([dynamic("a"), fixed("b")]);
    let expiry = driver.now + SESSION;
    driver.group.handle_timeout(u64::MAX);
    let record = driver.group.rebalances().next_back().unwrap();
    assert_eq!((record.started_ms, record.ended_ms), (expiry, Some(expiry)));
    assert_eq!((driver.group.state(), driver.group.poll_timeout()), (State::Empty, None));
}

#[test]
fn a_failover_restarts_the_deadlines_on_the_new_clock_and_forgets_waiting_requests() {
    let (mut driver, [mut a, b]) = Driver::stable([dynamic("a"), dynamic("b")]);
    let forgotten = driver.join(&a);
    driver.now = 5;
    driver.group.handle_failover(5);
    assert_eq!(driver.group.poll_timeout(), Some(5 + SESSION));
    driver.join(&b);
    assert_eq!(driver.join_now(&mut a).generation, 2);
    assert_eq!(driver.join_answer(forgotten), None);
}

#[test]
fn heartbeats_allocate_nothing() {
    let client = |n: usize| if n.is_multiple_of(2) { fixed(&n.to_string()) } else { dynamic("m") };
    let mut clients = Vec::from_iter((0..1_000).map(client));
    let mut driver = Driver::joined(Config::default(), &mut clients);
    driver.sync_all(&clients);
    let stranger = dynamic("stranger");
    let count = allocations(|| {
        // Long enough to pass the sync deadline and several scans of the sessions.
        for _ in 0..100 {
            driver.wait(1_000);
            assert!(clients.iter().all(|client| driver.heartbeat(client) == ErrorCode::None));
            assert_eq!(driver.heartbeat(&stranger), ErrorCode::UnknownMemberId);
            assert!(driver.group.poll_timeout() > Some(driver.now));
        }
    });
    assert_eq!(count, 0);
}
