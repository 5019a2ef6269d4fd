//! Any bytes are refused as a coordinator's snapshot, or give a group that still works.

#![no_main]

use libfuzzer_sys::fuzz_target;
use stickyrack_core::coordinator::{Coordinator, Identity, JoinRequest, Protocol, SyncRequest};

/// The input under a good header and checksum, which random bytes would never have.
fn sealed(body: &[u8]) -> Vec<u8> {
    let mut bytes = [b"SRCO\0\x01", body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

fn exercise(mut group: Coordinator) {
    let snapshot = group.snapshot();
    let again = Coordinator::restore(&snapshot).expect("it reads what it wrote");
    assert_eq!(again.snapshot(), snapshot);

    let description = group.describe();
    let protocol_type = description.protocol_type.as_deref().unwrap_or("consumer");
    let name = description.protocol_name.as_deref().unwrap_or("range");
    let join =
        JoinRequest { protocol_type, protocols: &[Protocol { name, metadata: b"" }], ..Default::default() };
    for (token, member) in (0..).zip(&description.members) {
        let now_ms = token * 2_000;
        let member = Identity { member_id: &member.member_id, instance_id: member.instance_id.as_deref() };
        let generation = group.generation();
        group.handle_heartbeat(now_ms, member, generation);
        group.handle_commit(now_ms, member, generation, false);
        group.handle_sync(now_ms, token, &SyncRequest { member, generation, ..Default::default() });
        group.handle_join(now_ms, token, &JoinRequest { member, ..join });
        let restarted = Identity { member_id: "", ..member };
        group.handle_join(now_ms, token, &JoinRequest { member: restarted, ..join });
        if token % 2 == 1 {
            group.handle_leave(now_ms, &[member, restarted], None);
        }
    }
    let mut successor = group.clone();
    successor.handle_failover(0);
    for mut group in [group, successor] {
        group.handle_timeout(u64::MAX);
        Coordinator::restore(&group.snapshot()).expect("it reads what it wrote");
    }
}

fuzz_target!(|bytes: &[u8]| {
    for snapshot in [bytes, &sealed(bytes)] {
        if let Ok(group) = Coordinator::restore(snapshot) {
            exercise(group);
        }
    }
});
