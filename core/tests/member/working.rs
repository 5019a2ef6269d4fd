//! The member with workers, where the simulation does not go: workers that come late, and handlers that never return.

use stickyrack_core::workers::{COMPANY_WAIT_MS, HANDOVER_WAIT_MS, Record, Settings};

use crate::script::*;

fn work() -> Event<'static> {
    Event::Work(Settings::parse([("order", "none")]).unwrap())
}

/// Gives the workers these offsets of a partition, and returns those that start.
fn read(script: &mut Script, partition: i32, offsets: &[i64]) -> Vec<u32> {
    let records = Vec::from_iter(offsets.iter().map(|&offset| Record { offset, key_hash: 0, bytes: 1 }));
    script.member.add_records(script.now, (TOPIC, partition), &records, &mut Vec::new()).unwrap();
    script.finish(&[at(partition, offsets[offsets.len() - 1] + 1)]);
    script.member.turn(script.now, &[]).unwrap().start.clone()
}

fn commit(script: &mut Script) -> Vec<(i32, i64, Option<String>)> {
    let (ticket, sent) = take!(script, Command::Send { ticket, request: Request::Commit { offsets, .. } } => (ticket, offsets));
    script.reply(ticket, Body::None);
    sent.iter().map(|it| (it.partition, it.offset, it.metadata.as_deref().map(String::from))).collect()
}

#[test]
fn workers_that_start_after_the_assignment_skip_what_was_finished() {
    let mut script = Script::start(Config::default());
    script.round(1, &[0]);
    let ticket = sent!(script, Request::Offsets(_));
    script.reply(ticket, Body::Offsets(&[(Position { metadata: Some("srk1:KE"), ..at(0, 10) }, 0)]));
    script.listen(Change::Assigned);
    script.pass(100);
    script.tell(work());
    assert_eq!(read(&mut script, 0, &[10, 11, 12, 13]).len(), 2);
}

#[test]
fn the_applications_own_commit_passes_no_unfinished_record() {
    let mut script = Script::reading(Config { auto_commit: AutoCommit::Off, ..Config::default() }, &[0]);
    script.tell(work());
    let running = read(&mut script, 0, &[10, 11, 12]);
    script.member.turn(script.now, &running[1..]).unwrap();
    script.tell(Event::Commit { token: 1, offsets: &[at(0, 13)] });
    assert_eq!(commit(&mut script), [(0, 10, Some("srk1:KE".into()))]);
    assert!(has!(script, Command::Committed { token: 1, code: 0 }));
}

#[test]
fn a_handover_waits_minutes_for_a_stuck_handler_and_the_member_keeps_its_place() {
    let config = Config { stall_ms: 1_000, rebalance_ms: 0, metadata_age_ms: u32::MAX, ..Config::default() };
    let mut script = Script::reading(Config { auto_commit: AutoCommit::Every(u32::MAX), ..config }, &[0, 1]);
    script.tell(work());
    let running = read(&mut script, 0, &[10, 11, 12]);
    script.hear_of_rebalance();
    script.round(2, &[1]);
    script.drain();
    script.member.turn(script.now, &running[1..]).unwrap();
    script.pass(HANDOVER_WAIT_MS - 1);
    assert!(!has!(script, Command::Tell { .. } | Command::Send { request: Request::Leave { .. }, .. }));
    assert_eq!(read(&mut script, 1, &[10]).len(), 1, "its other partition goes on");
    script.pass(1);
    assert_eq!(commit(&mut script), [(0, 10, Some("srk1:KE".into()))]);
    script.listen(Change::Revoked);
    let logs_it =
        |it: &Command| matches!(it, Command::Log { line, .. } if line.contains("a handler is stuck"));
    assert!(script.commands.iter().any(logs_it));
}

#[test]
fn a_slow_handler_holds_up_the_handover_of_its_own_partition_alone() {
    let mut script = Script::reading(Config::default(), &[0, 1, 2]);
    script.tell(work());
    let running = read(&mut script, 0, &[10]);
    script.hear_of_rebalance();
    script.round(2, &[2]);
    script.drain();
    script.pass(COMPANY_WAIT_MS);
    let revoked = take!(script, Command::Tell { ticket, partitions, .. } => (ticket, offsets(&partitions)));
    assert_eq!(revoked.1, [(1, 10)]);
    script.tell(Event::Told { ticket: revoked.0, succeeded: true });
    script.round(3, &[2]);
    script.pass(10_000);
    assert!(!has!(script, Command::Send { request: Request::Join { .. }, .. }), "no round would help");

    script.member.turn(script.now, &running).unwrap();
    script.tell(Event::Timeout);
    assert_eq!(commit(&mut script), [(0, 11, None)]);
    script.listen(Change::Revoked);
    assert!(has!(script, Command::Send { request: Request::Join { .. }, .. }));
}

#[test]
fn workers_and_transactions_refuse_each_other() {
    for [first, second] in [[work(), Event::Transactional], [Event::Transactional, work()]] {
        let mut script = Script::reading(Config::default(), &[0]);
        script.tell(first);
        assert!(script.member.handle(script.now, second).unwrap_err().to_string().contains("transactions"));
    }
}
