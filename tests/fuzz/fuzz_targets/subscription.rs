//! Any bytes as members' subscriptions give assignments that can be read, with no partition twice.
//!
//! The first byte picks the options, and the byte 0xAA separates members.

#![no_main]

use std::collections::BTreeSet;

use libfuzzer_sys::fuzz_target;
use stickyrack_core::{Assignor, Balance, Options, Spread, Strategy, wire};

fuzz_target!(|input: &[u8]| {
    let Some((&choice, input)) = input.split_first() else { return };
    let (strategy, spread) = (Strategy::ALL[usize::from(choice) % 6], Spread::ALL[usize::from(choice) / 128]);
    let subscriptions = || input.split(|&byte| byte == 0xAA);
    let balance = Balance::ALL[usize::from(choice) / 64 % 2];
    let mut leader = Assignor::new(Options { strategy, spread, balance, ..Options::default() });
    let group = leader.begin();
    let racks = ["az-0", "az-1", "", "az-2"].map(|name| group.rack(name));
    for (name, size) in wire::subscribed_topics(subscriptions()).into_iter().zip([5, 5, 1, 3, 8]) {
        let topic = group.add_topic(name, size).expect("the name came from the wire");
        (0..size).for_each(|number| group.set_replicas(topic, number, &racks[number % 3..][..2]).unwrap());
    }
    for (index, bytes) in subscriptions().enumerate() {
        group.add_member_bytes(&index.to_string(), None, bytes).expect("no bytes fail a group");
    }
    let rebalance = leader.assign(0).expect("no bytes fail a group");
    let mut given = BTreeSet::new();
    for member in 0..rebalance.member_count() {
        let mut bytes = Vec::new();
        rebalance.write_assignment(member, &mut bytes);
        for (topic, number) in wire::read_assignment(&bytes).expect("it reads what it wrote").partitions {
            assert!(given.insert((topic.to_owned(), number)));
        }
    }
    assert!(!leader.report(0.0).expect("it has led").line.contains('\n'));
});
