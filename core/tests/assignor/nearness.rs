//! What the default does for zones and pods, in the cases that users have.

use serde_json::json;
use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Locality, Options, Strategy};

use crate::run::{assign, claims, group, holding};

fn zone(number: usize) -> Option<String> {
    Some(format!("az-{}", number % 3))
}

/// A replica in each of three zones. Leaders and members take turns in them.
fn three_zones(members: usize, partitions: usize) -> GroupFile {
    let mut group = GroupFile::default();
    let replicas = (0..partitions).map(|number| (number..number + 3).map(zone).collect());
    group.topics.0.insert("t".into(), TopicEntry::Replicas(replicas.collect()));
    group.members.extend((0..members).map(|number| MemberEntry {
        id: format!("m{number:05}"),
        rack: zone(number),
        topics: vec!["t".into()],
        ..MemberEntry::default()
    }));
    group
}

#[test]
fn with_a_replica_in_every_zone_members_read_from_the_leaders_zone() {
    let group = three_zones(6, 48);
    for strategy in Strategy::ALL.into_iter().filter(|strategy| strategy.is_rack_aware()) {
        let score = assign(&group, Options { strategy, ..Options::default() }).score;
        assert_eq!((score.remote, score.off_leader), (0, 0), "{strategy}");
    }
    let replica = Options { strategy: Strategy::Range, locality: Locality::Replica, ..Options::default() };
    let score = assign(&group, replica).score;
    assert_eq!((score.remote, score.off_leader), (0, 32));
}

#[test]
fn a_leader_of_the_first_release_moves_nothing_that_the_default_placed() {
    let group = three_zones(7, 48);
    let target = assign(&group, Options::default()).target;
    let replica = Options { locality: Locality::Replica, ..Options::default() };
    assert_eq!(assign(&holding(&group, &target), replica).assignment, target);
}

#[test]
fn a_third_pod_of_four_threads_gets_its_share_of_eight_partitions() {
    let thread = |number: i32| {
        let owned = if number < 8 { json!({"t": [number]}) } else { json!({}) };
        json!({"id": format!("m{number}"), "host": format!("pod-{}", number / 4), "topics": ["t"], "owned": owned})
    };
    let group = group(json!({"topics": {"t": 8}, "members": Vec::from_iter((0..12).map(thread))}));
    for strategy in [Strategy::CooperativeSticky, Strategy::Sticky] {
        let outcome = assign(&group, Options { strategy, ..Options::default() });
        let pods: Vec<_> = outcome.target.chunks(4).map(|pod| pod.concat().len()).collect();
        assert_eq!((pods, outcome.score.moved), (vec![3, 3, 2], 2));
    }
}

/// So many members that the ranks do not fit one weighted cost.
#[test]
fn a_very_large_group_moves_only_what_is_off_its_leader() {
    const SIZE: usize = 33_000;
    let mut group = three_zones(SIZE, SIZE);
    for (number, member) in group.members.iter_mut().enumerate() {
        // In each run of 30, the first two have each other's partitions.
        let partition = if number % 30 < 2 { number ^ 1 } else { number };
        let share = claims(&[("t".into(), partition as i32)]);
        *if number % 7 == 0 { &mut member.previous } else { &mut member.owned } = share;
    }
    let misplaced =
        |is_home: bool| (0..SIZE).filter(|it| it % 30 < 2 && (it % 7 == 0) == is_home).count() as u64;
    let score = assign(&group, Options::default()).score;
    assert_eq!((score.off_leader, score.moved, score.strayed), (0, misplaced(false), misplaced(true)));
}
