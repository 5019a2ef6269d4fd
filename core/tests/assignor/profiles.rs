//! What an observer reads in a subscription.

use stickyrack_core::wire::Profile;
use stickyrack_core::{Assignor, Cause, Locality, Options, Spread, Strategy};

fn subscription(member: &Assignor, owned: &[(&str, i32)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    member.write_subscription(["t"], Some("az-a"), owned.iter().copied(), &mut bytes).unwrap();
    bytes
}

#[test]
fn every_option_is_read_back() {
    for strategy in [Strategy::CooperativeSticky, Strategy::Sticky] {
        for (locality, spread) in Locality::ALL.into_iter().zip(Spread::ALL.into_iter().cycle()) {
            let options = Options {
                strategy,
                locality,
                spread,
                weight: 7,
                host: "pod".parse().unwrap(),
                ..Options::default()
            };
            let expected = Profile {
                topics: vec!["t".into()],
                rack: Some("az-a".into()),
                host: Some("pod".into()),
                weight: Some(7),
                options: Some((locality, spread)),
                ..Profile::default()
            };
            assert_eq!(Profile::read(&subscription(&Assignor::new(options), &[])), Some(expected));
        }
    }
}

#[test]
fn a_cause_shows_through_round_two_and_no_longer() {
    let [mut owner, mut slow] = [0; 2].map(|_| Assignor::new(Options::default()));
    let mut round = |generation, cause, owned: &[(&str, i32)]| {
        slow.on_join(cause, 0);
        let (theirs, sent) = (subscription(&owner, owned), subscription(&slow, &[]));
        let group = owner.begin();
        group.add_topic("t", 2).unwrap();
        group.add_member_bytes("owner", None, &theirs).unwrap();
        group.add_member_bytes("slow", None, &sent).unwrap();
        let mut assignment = Vec::new();
        owner.assign(0).unwrap().write_assignment(1, &mut assignment);
        slow.on_assignment_bytes(generation, &assignment, 0).unwrap();
        Profile::read(&sent).unwrap().cause
    };
    assert_eq!(round(1, Cause::Stalled, &[("t", 0), ("t", 1)]), Some(Cause::Stalled));
    assert_eq!(round(2, Cause::Followed, &[("t", 0)]), Some(Cause::Stalled));
    assert_eq!(round(3, Cause::Followed, &[("t", 0)]), None);
}
