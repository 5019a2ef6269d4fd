//! The workers' books by themselves, and their commit metadata.

use std::ops::Range;

use stickyrack_core::workers::{Backlog, Books, Record, Settings, metadata};

use crate::allocator::{allocations, retained_bytes};

fn books(settings: &[(&str, &str)]) -> Books {
    let mut books = Books::new(Settings::parse(settings.iter().copied()).unwrap());
    books.hold("t", 0, 0, "");
    books
}

/// Each record is an offset and a key.
fn add(books: &mut Books, records: impl IntoIterator<Item = (i64, u64)>) -> Vec<Option<u32>> {
    let records = records.into_iter().map(|(offset, key_hash)| Record { offset, key_hash, bytes: 100 });
    let mut ids = Vec::new();
    books.add(0, ("t", 0), &Vec::from_iter(records), &mut ids).unwrap();
    ids
}

fn turn(books: &mut Books, now: u64, finished: &[u32]) -> Vec<u32> {
    books.turn(now, finished, true).unwrap().start.clone()
}

/// Finishes all that can start, but for `stuck`.
fn finish_all_but(books: &mut Books, stuck: &[Option<u32>]) {
    let mut running = turn(books, 0, &[]);
    while !running.is_empty() {
        running.retain(|&id| !stuck.contains(&Some(id)));
        running = turn(books, 0, &running);
    }
}

fn committed(books: &mut Books) -> (i64, Vec<(i64, i64)>) {
    let (offset, text) = books.commit("t", 0).unwrap();
    (offset, metadata::read(offset, text).unwrap_or_default().iter().map(|it| (it.start, it.end)).collect())
}

#[test]
fn the_stored_samples_of_version_1_read_and_are_written_the_same() {
    for line in include_str!("commit-metadata-v1.tsv").lines() {
        let [text, offset, ranges] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        let range =
            |it: &str| it.split_once("..").map(|(a, b)| a.parse().unwrap()..b.parse().unwrap()).unwrap();
        let (offset, ranges): (i64, Vec<Range<i64>>) =
            (offset.parse().unwrap(), ranges.split(' ').map(range).collect());
        assert_eq!(metadata::read(offset, text).as_ref(), Some(&ranges));
        let mut written = String::new();
        metadata::write(offset, &ranges, metadata::MAX_LEN, &mut written);
        assert_eq!(written, text);
    }
}

#[test]
fn metadata_that_is_foreign_damaged_or_for_another_offset_skips_nothing() {
    assert_eq!(metadata::read(10, "srk1:KE").map(|it| it[0].clone()), Some(11..13));
    assert_eq!(metadata::read(9, "srk1:KE"), None);
    for text in [
        "",
        "srk1:",
        "srk2:KE",
        "host-7",
        "srk1:KA",
        "srk1:Kg",
        "srk1:K\u{e9}",
        "srk1:KFB",
        "srk1:K_____________P",
    ] {
        assert_eq!(metadata::read(10, text), None, "{text}");
    }
}

#[test]
fn a_stuck_key_holds_up_only_itself_and_a_successor_skips_the_rest() {
    let records = || [0, 1, 2, 5, 6, 9, 10].map(|offset| (offset, offset as u64 % 4));
    let mut first = books(&[]);
    let ids = add(&mut first, records());
    finish_all_but(&mut first, &ids[1..2]);
    first.read_to("t", 0, 12);
    let (offset, text) = first.commit("t", 0).map(|(offset, text)| (offset, text.to_owned())).unwrap();
    assert_eq!((offset, metadata::read(offset, &text).unwrap()), (1, vec![2..5, 6..9, 10..12]));

    let mut second = books(&[]);
    second.hold("t", 0, offset, &text);
    let ids = add(&mut second, records().into_iter().skip(1).take(3));
    assert_eq!(Vec::from_iter(ids.iter().map(Option::is_some)), [true, false, true]);
    finish_all_but(&mut second, &[]);
    assert_eq!(committed(&mut second), (9, vec![(10, 12)]), "what it has not read yet is passed on");
}

#[test]
fn metadata_fits_at_the_default_bound_and_beyond_it_falls_back_to_the_prefix() {
    for (stuck, fits) in [(1_000, true), (5_000, false)] {
        let mut books = books(&[]);
        for round in 0..stuck {
            add(&mut books, [(7 + round * 100_000, 0), (8 + round * 100_000, 1)]);
            finish_all_but(&mut books, &[Some(0)]);
        }
        let (offset, beyond) = committed(&mut books);
        assert_eq!((offset, beyond.len()), (7, if fits { 1_000 } else { 0 }));
    }
}

#[test]
fn a_failed_record_backs_off_holds_its_key_and_frees_its_worker() {
    let mut books = books(&[("concurrency", "1"), ("retries", "2")]);
    let [first, second, other] = add(&mut books, [(0, 1), (1, 1), (2, 2)])[..] else { panic!() };
    let id = first.unwrap();
    assert_eq!(turn(&mut books, 0, &[]), [id]);
    assert!(books.fail(0, id).unwrap());
    assert_eq!(turn(&mut books, 0, &[]), [other.unwrap()]);
    assert_eq!(turn(&mut books, 99, &[other.unwrap()]), [0; 0]);
    assert_eq!(books.backlog(99), Backlog { queued: 2, running: 0, oldest_ms: 99, failures: 1 });
    assert_eq!(turn(&mut books, 100, &[]), [id]);
    assert!(books.fail(100, id).unwrap());
    assert_eq!((books.retry_at(), turn(&mut books, 300, &[])), (Some(300), vec![id]));
    assert!(!books.fail(300, id).unwrap());
    assert_eq!(committed(&mut books), (0, vec![(2, 3)]));
    assert_eq!(turn(&mut books, 300, &[id]), [second.unwrap()]);
}

#[test]
fn an_abandoned_record_stops_all_and_is_never_committed() {
    let mut books = books(&[("concurrency", "2"), ("order", "none")]);
    add(&mut books, (0..4).map(|offset| (offset, 0)));
    let running = turn(&mut books, 0, &[]);
    books.abandon(running[0]).unwrap();
    assert_eq!(turn(&mut books, 0, &running[1..]), [0; 0]);
    assert_eq!(committed(&mut books), (0, vec![(1, 2)]));
    assert!(books.turn(0, &running[..1], true).unwrap_err().to_string().contains("is not running"));
}

#[test]
fn a_seek_back_replays_from_there_behind_what_is_running() {
    let mut books = books(&[]);
    let old = add(&mut books, [(0, 1), (1, 2), (2, 2), (3, 3)]);
    finish_all_but(&mut books, &old[..2]);
    let new = add(&mut books, [(1, 2), (2, 2), (3, 3)]);
    let next = books.turn(0, &[], true).unwrap();
    assert_eq!((&next.start[..], &next.discard[..]), (&[new[2].unwrap()][..], &[old[2].unwrap()][..]));
    assert_eq!(turn(&mut books, 0, &[old[0].unwrap(), old[1].unwrap()]), [new[0].unwrap()]);
    assert_eq!(committed(&mut books), (1, vec![]));
}

#[test]
fn a_partition_pauses_at_its_share_of_the_bytes_and_resumes_at_three_quarters() {
    let mut books = books(&[("max_bytes", "7000"), ("order", "partition")]);
    books.hold("t", 1, 0, "");
    add(&mut books, (0..10).map(|offset| (offset, 0)));
    let (mut pauses, mut running) = (Vec::new(), Vec::new());
    for unfinished in (0..=10).rev() {
        let turn = books.turn(0, &running, true).unwrap();
        pauses.extend(turn.pause.iter().map(|&(_, _, is_paused)| (unfinished, is_paused)));
        running = turn.start.clone();
    }
    assert_eq!(pauses, [(10, true), (7, false)]);
}

#[test]
fn a_backlog_in_one_partition_does_not_delay_another() {
    let (mut books, mut late) = (books(&[("concurrency", "2"), ("order", "none")]), Vec::new());
    books.hold("t", 1, 0, "");
    add(&mut books, (0..100).map(|offset| (offset, 0)));
    books.add(0, ("t", 1), &[Record { offset: 0, key_hash: 0, bytes: 0 }], &mut late).unwrap();
    assert!(turn(&mut books, 0, &[]).contains(&late[0].unwrap()));
}

#[test]
fn memory_does_not_grow_with_what_is_finished_behind_a_stuck_record() {
    let (mut books, mut ids, mut running) = (books(&[]), Vec::new(), Vec::new());
    add(&mut books, [(0, 0)]);
    turn(&mut books, 0, &[]);
    let mut work = |offsets: Range<i64>| {
        for offset in offsets {
            ids.clear();
            books
                .add(0, ("t", 0), &[Record { offset, key_hash: offset as u64, bytes: 1 }], &mut ids)
                .unwrap();
            let turn = books.turn(0, &running, true).unwrap();
            running.clone_from(&turn.start);
        }
    };
    assert!(retained_bytes(|| work(1..1_000)) < 10_000);
    assert_eq!(allocations(|| work(1_000..20_000)), 0);
}

#[test]
fn a_bad_setting_is_named() {
    for (key, value, expected) in [
        ("concurrency", "0", r#"concurrency "0" is not a whole number from 1 to 100000"#),
        ("order", "topic", r#"unknown order "topic": expected one of key, partition, none"#),
        ("retries", "-1", r#"retries "-1" is not a whole number"#),
        ("threads", "4", r#"unknown option "threads""#),
    ] {
        let error = Settings::parse([(key, value)]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
