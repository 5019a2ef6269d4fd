//! Any bytes as userData, or as an assignment, leave a member that its leader can read.

#![no_main]

use libfuzzer_sys::fuzz_target;
use stickyrack_core::{Assignor, MemberInfo, Options};

fuzz_target!(|input: &[u8]| {
    let mut member = Assignor::new(Options::parse([("balance", "load")]).unwrap());
    if member.on_assignment_bytes(1, input, 0).is_err() {
        member.on_assignment(1, [], Some(input), 0);
    }
    let mut subscription = Vec::new();
    member.write_subscription(["t0"], None, [], &mut subscription).expect("the names are short");

    let group = member.begin();
    let topic = group.add_topic("t0", 4).unwrap();
    group.add_member_bytes("a", None, &subscription).unwrap();
    let info = MemberInfo { id: "b", user_data: Some(input), ..MemberInfo::default() };
    group.add_member(info).expect("no userData fails a member").subscribe(topic).unwrap();
    let rebalance = member.assign(0).unwrap();
    assert_eq!(rebalance.assignment(0).len() + rebalance.assignment(1).len(), 4);
    assert!(rebalance.warnings().iter().all(|warning| !warning.contains("cannot be read")));
});
