//! A snapshot holds everything, and a damaged one is refused.

use std::collections::BTreeSet;

use fastrand::Rng;
use stickyrack_core::ErrorKind;

use crate::allocator::peak_bytes;
use crate::driver::*;

const SAMPLE: &[u8] = include_bytes!("snapshot-v1.bin");

/// A group in mid-rebalance, with something in every part of the state.
fn busy_group() -> Coordinator {
    let (mut driver, [a, _]) = Driver::stable([fixed("a"), dynamic("b")]);
    driver.sync_answer(0);
    driver.sync(&a, &[]);
    driver.join(&Client { version: 9, ..dynamic("c") });
    driver.send_join(&JoinRequest {
        reason: Some("the topic grew"),
        client_host: "/::1",
        ..fixed("é").request()
    });
    driver.group
}

fn sealed(content: &[u8]) -> Vec<u8> {
    [content, &crc32fast::hash(content).to_be_bytes()].concat()
}

fn unsealed() -> Vec<u8> {
    SAMPLE[..SAMPLE.len() - 4].to_vec()
}

/// The sample is never rewritten. A new format version gets a sample of its own.
#[test]
fn the_stored_version_1_sample_opens_and_finishes_its_rebalance() {
    let mut group = Coordinator::restore(SAMPLE).unwrap();
    let Description { state, generation, members, .. } = group.describe();
    assert_eq!((state, generation), (State::PreparingRebalance, 1));
    let seen = members.iter().map(|m| (&*m.client_id, m.instance_id.as_deref(), &*m.assignment, m.awaited));
    let expected: [(_, _, &[u8], _); 3] =
        [("a", Some("a"), b"a", true), ("b", None, b"b", true), ("é", Some("é"), b"", false)];
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(group.rebalances().next_back().unwrap().reason.as_deref(), Some("the topic grew"));
    assert_eq!(drain(&mut group).len(), 2);

    // The sessions of the two absent members end, and the one that waited leads.
    group.handle_timeout(6_000 + SESSION);
    let [Reply::Join { token: 7, response }] = &drain(&mut group)[..] else { panic!("one join waited") };
    assert_eq!((response.generation, &response.leader), (2, &members[2].member_id));
}

#[test]
fn the_format_changes_only_with_its_version() {
    assert_eq!(busy_group().snapshot(), SAMPLE);
}

#[test]
fn every_flipped_bit_and_every_cut_is_refused() {
    let flipped = (0..SAMPLE.len() * 8).map(|bit| {
        let mut bytes = SAMPLE.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    let cut = (0..SAMPLE.len()).map(|length| SAMPLE[..length].to_vec());
    for bytes in flipped.chain(cut).chain([[SAMPLE, &[0]].concat()]) {
        assert_eq!(Coordinator::restore(&bytes).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut content = unsealed();
    content[5] = 2;
    let error = Coordinator::restore(&sealed(&content)).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}

#[test]
fn no_length_field_reserves_more_than_the_input_holds() {
    let honest = peak_bytes(|| drop(Coordinator::restore(SAMPLE)));
    let content = unsealed();
    // 100, 16,383, 2^32 - 1 and 2^64 - 1 as varints, in place of each byte in turn.
    let most = [[0xff; 9].as_slice(), &[1]].concat();
    for length in [&[100][..], &[0xff, 0x7f], &[0xff, 0xff, 0xff, 0xff, 0x0f], &most] {
        for place in 6..content.len() {
            let bytes = sealed(&[&content[..place], length, &content[place + 1..]].concat());
            let peak = peak_bytes(|| drop(Coordinator::restore(&bytes)));
            assert!(peak <= honest + bytes.len() as isize, "{length:?} at {place} took {peak} bytes");
        }
    }
}

/// Makes one random request, and returns its direct answer and whether it used `token`.
fn random_step(group: &mut Coordinator, rng: &mut Rng, now: u64, token: u64) -> (Vec<ErrorCode>, bool) {
    let name = ["a", "b", "c", "d"][rng.usize(..4)];
    let mut client =
        if name < "c" { fixed(name) } else { Client { version: rng.i16(3..5), ..dynamic(name) } };
    client = client.offering([&["x", "y"][..], &["y", "x"], &["x"]][rng.usize(..3)]);
    let members = group.describe().members.into_iter().filter(|member| member.client_id == name);
    if let Some(member) = rng.choice(Vec::from_iter(members)).filter(|_| rng.u8(..10) > 0) {
        client.id = member.member_id;
    }
    let (member, generation) = (client.identity(), group.generation());
    let codes = match rng.u8(..20) {
        0..7 => {
            let rebalance_timeout_ms = [-1, 0, 4_000, 30_000][rng.usize(..4)];
            group.handle_join(now, token, &JoinRequest { rebalance_timeout_ms, ..client.request() });
            return (Vec::new(), true);
        }
        7..14 => {
            let assignments = &[(&*client.id, &b"all"[..])];
            group.handle_sync(
                now,
                token,
                &SyncRequest { member, generation, assignments, ..Default::default() },
            );
            return (Vec::new(), true);
        }
        14..18 => vec![group.handle_heartbeat(now, member, generation)],
        18 => vec![group.handle_commit(now, member, generation, rng.bool())],
        _ => group.handle_leave(now, &[member], None),
    };
    (codes, false)
}

fn drain(group: &mut Coordinator) -> Vec<Reply> {
    std::iter::from_fn(|| group.poll_reply()).collect()
}

#[test]
fn a_restore_at_every_step_changes_nothing_and_every_token_is_answered_once() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut plain = Coordinator::new(Config { max_size: 4, seed, ..Config::default() }).unwrap();
        let mut restored = plain.clone();
        let mut waiting = BTreeSet::new();
        let mut now = 0;
        for token in 0..150 {
            now += if rng.u8(..6) == 0 { rng.u64(..8_000) } else { 0 };
            let outcome = random_step(&mut restored, &mut rng.clone(), now, token);
            assert_eq!(random_step(&mut plain, &mut rng, now, token), outcome);
            waiting.extend(outcome.1.then_some(token));
            if token == 149 {
                plain.handle_timeout(u64::MAX);
                restored.handle_timeout(u64::MAX);
            }
            restored = Coordinator::restore(&restored.snapshot()).unwrap();
            assert_eq!(plain.poll_timeout(), restored.poll_timeout());
            assert_eq!(plain.describe(), restored.describe());
            let replies = drain(&mut plain);
            assert_eq!(replies, drain(&mut restored));
            for Reply::Join { token, .. } | Reply::Sync { token, .. } in replies {
                assert!(waiting.remove(&token), "seed {seed}: token {token} was not waiting");
            }
        }
        assert!(plain.rebalances().eq(restored.rebalances()));
        assert_eq!((waiting.len(), plain.state()), (0, State::Empty), "seed {seed}");
    }
}

#[test]
fn nonsense_under_a_good_checksum_is_refused_or_harmless() {
    let mut rng = Rng::with_seed(0);
    let mut accepted = 0;
    for _ in 0..3_000 {
        let mut content = unsealed();
        for _ in 0..rng.u8(1..4) {
            let place = rng.usize(6..content.len());
            content[place] = if rng.bool() { rng.u8(..6) } else { rng.u8(..) };
        }
        if let Ok(mut group) = Coordinator::restore(&sealed(&content)) {
            accepted += 1;
            for step in 0..20 {
                random_step(&mut group, &mut rng, step * 2_000, step);
            }
            group.handle_timeout(u64::MAX);
            assert_eq!(group.poll_timeout(), None);
        }
    }
    assert!(accepted > 100, "only {accepted} reached the state machine");
}

/// Found by fuzzing: joining with it made a second member of that id, whose session never ended.
#[test]
fn a_promised_id_that_a_member_already_has_is_refused() {
    let mut content = unsealed();
    let place = |id: &[u8]| content.windows(id.len()).position(|window| window == id).unwrap();
    let members = Coordinator::restore(SAMPLE).unwrap().describe().members;
    let member = members.iter().find(|member| member.client_id == "b").unwrap().member_id.as_bytes();
    let promised = place(&[member.len() as u8, b'c', b'-']) + 1;
    content[promised..][..member.len()].copy_from_slice(member);
    let error = Coordinator::restore(&sealed(&content)).unwrap_err();
    assert!(error.to_string().contains("does not describe a group"));
}
