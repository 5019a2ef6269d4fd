//! What holds for every strategy: the handover's promises, and independence from input order.

use stickyrack_core::file::{GroupFile, TopicEntry};
use stickyrack_core::{Assignor, Options};

use crate::groups::{MEDIUM, SMALL, Size, all_options, partition_count, random_group};
use crate::model::Model;
use crate::random::Random;
use crate::run::{Outcome, Share, assign, holding, own_options};

/// More than 50 members and 1,000 partitions at its largest, where spread need not be exact.
const LARGE: Size = Size { members: 90, topics: 12, partitions_per_topic: 200 };

fn cases() -> impl Iterator<Item = (u64, GroupFile, Options)> {
    let sizes = [(SMALL, 300), (MEDIUM, 60), (LARGE, 4)];
    let groups = sizes
        .into_iter()
        .flat_map(|(size, count)| (0..count).map(move |seed| (seed, random_group(seed, size))));
    groups.flat_map(|(seed, group)| all_options().map(move |options| (seed, group.clone(), options)))
}

fn cooperative_cases() -> impl Iterator<Item = (u64, GroupFile, Options)> {
    cases().filter(|case| case.2.strategy.is_cooperative())
}

/// Gives every replica whose rack is unknown a rack.
fn with_every_broker_up(mut group: GroupFile) -> GroupFile {
    each_replica(&mut group, |rack| *rack = rack.take().or(Some("rack-0".into())));
    group
}

fn each_replica(group: &mut GroupFile, mut change: impl FnMut(&mut Option<String>)) {
    for topic in group.topics.0.values_mut() {
        if let TopicEntry::Replicas(partitions) = topic {
            partitions.iter_mut().flatten().for_each(&mut change);
        }
    }
}

#[test]
fn a_member_gets_only_what_it_owns_or_nobody_lists_and_revokes_the_rest() {
    for (seed, group, options) in cases() {
        let (model, outcome) = (Model::new(&group, &options), assign(&group, options.clone()));
        let mut granted = vec![Share::new(); group.members.len()];
        for (partition, member) in model.partitions.iter().zip(model.members_in(&outcome.target)) {
            let mut lists = group.members.iter().filter_map(|other| other.owned.get(&partition.topic));
            let is_free = !lists.any(|list| list.contains(&partition.number.into()));
            if is_free || partition.owner == Some(member) || !options.strategy.is_cooperative() {
                granted[member].push((partition.topic.clone(), partition.number));
            }
        }
        for ((member, granted), index) in group.members.iter().zip(&mut granted).zip(0..) {
            granted.sort();
            assert_eq!(&outcome.assignment[index], granted, "seed {seed} {options:?}");
            let owned = member
                .owned
                .iter()
                .flat_map(|(topic, list)| list.iter().map(|&it| (topic.clone(), it as i32)));
            let exists =
                |(topic, number): &(String, i32)| (*number as usize) < partition_count(&group.topics[topic]);
            let mut revoked: Share = owned.filter(|it| exists(it) && !granted.contains(it)).collect();
            revoked.dedup();
            assert_eq!(outcome.revoke[index], revoked, "seed {seed} {options:?}");
        }
    }
}

#[test]
fn a_settled_group_that_rebalances_moves_nothing() {
    for (seed, group, options) in cooperative_cases() {
        let target = assign(&group, options.clone()).target;
        assert_eq!(
            assign(&holding(&group, &target), options.clone()).assignment,
            target,
            "seed {seed} {options:?}"
        );
    }
}

#[test]
fn nothing_moves_when_a_broker_goes_down_or_comes_back() {
    for (seed, group, options) in cooperative_cases() {
        let group = with_every_broker_up(group);
        let target = assign(&group, options.clone()).target;
        let (mut degraded, random) = (holding(&group, &target), &mut Random(seed));
        each_replica(&mut degraded, |rack| {
            drop(rack.take_if(|rack| rack == "rack-1" || random.below(6) == 0))
        });
        let during = assign(&degraded, options.clone()).assignment;
        // With no rack known at all, range cannot tell an outage from a cluster without racks.
        let mut some_rack_is_known = false;
        degraded.topics.0.retain(|name, _| group.members.iter().any(|member| member.topics.contains(name)));
        each_replica(&mut degraded, |rack| some_rack_is_known |= rack.is_some());
        if some_rack_is_known || options.strategy.is_sticky() {
            assert_eq!(during, target, "seed {seed} {options:?}");
            assert_eq!(
                assign(&holding(&group, &during), options.clone()).assignment,
                target,
                "seed {seed} {options:?}"
            );
        }
    }
}

/// Members carry round one's result to round two as real ones do, in bytes.
#[test]
fn round_two_revokes_nothing_and_hands_out_everything() {
    for (seed, group, options) in cooperative_cases() {
        let mut leader = Assignor::stateless(options.clone());
        group.load(leader.begin()).unwrap();
        let first = leader.assign(0).unwrap();
        let granted = Outcome::from(first).assignment;
        let subscriptions = group.members.iter().enumerate().map(|(index, member)| {
            let mut own = Assignor::new(own_options(member, options.clone()));
            let (mut assignment, mut subscription) = (Vec::new(), Vec::new());
            first.write_assignment(index, &mut assignment);
            own.on_assignment_bytes(9, &assignment, 0).unwrap();
            let topics = member.topics.iter().map(String::as_str);
            let owned = granted[index].iter().map(|(topic, number)| (topic.as_str(), *number));
            own.write_subscription(topics, member.rack.as_deref(), owned, &mut subscription).unwrap();
            subscription
        });
        let subscriptions: Vec<_> = subscriptions.collect();

        let next = leader.begin();
        group.topics.iter().for_each(|(name, topic)| topic.load(name, next).unwrap());
        for (member, bytes) in group.members.iter().zip(&subscriptions) {
            next.add_member_bytes(&member.id, member.instance_id.as_deref(), bytes).unwrap();
        }
        let second = Outcome::from(leader.assign(0).unwrap());
        assert_eq!(second.revoke.concat(), [], "seed {seed} {options:?}");
        assert_eq!(second.assignment, second.target, "seed {seed} {options:?}");
    }
}

#[test]
fn the_result_does_not_depend_on_the_order_of_the_input() {
    for (seed, group, options) in cases() {
        let (mut shuffled, random) = (group.clone(), &mut Random(seed));
        random.shuffle(&mut shuffled.members);
        for member in &mut shuffled.members {
            random.shuffle(&mut member.topics);
            member
                .owned
                .0
                .values_mut()
                .chain(member.previous.0.values_mut())
                .for_each(|list| random.shuffle(list));
        }
        let mut assignor = Assignor::stateless(options.clone());
        let input = assignor.begin();
        // Naming them first gives topics and racks other numbers.
        group.topics.keys().rev().for_each(|name| _ = input.topic(name));
        (0..5).rev().for_each(|rack| _ = input.rack(&format!("rack-{rack}")));
        shuffled.load(input).unwrap();
        let (ours, theirs) = (assign(&group, options.clone()), Outcome::from(assignor.assign(0).unwrap()));
        assert_eq!((ours.score, &ours.warnings), (theirs.score, &theirs.warnings), "seed {seed} {options:?}");
        for (index, member) in shuffled.members.iter().enumerate() {
            let before = group.members.iter().position(|it| it.id == member.id).unwrap();
            assert_eq!(theirs.target[index], ours.target[before], "seed {seed} {options:?}");
        }
    }
}

#[test]
fn the_written_group_file_replays_the_rebalance() {
    for (seed, group, options) in cases().step_by(5) {
        let mut assignor = Assignor::stateless(options.clone());
        group.load(assignor.begin()).unwrap();
        let rebalance = assignor.assign(0).unwrap();
        let written = GroupFile::parse(&rebalance.group_file()).unwrap();
        let (ours, replayed) = (Outcome::from(rebalance), assign(&written, options.clone()));
        for (index, member) in written.members.iter().enumerate() {
            let before = group.members.iter().position(|it| it.id == member.id).unwrap();
            assert_eq!(replayed.target[index], ours.target[before], "seed {seed} {options:?}");
            assert_eq!(replayed.revoke[index], ours.revoke[before], "seed {seed} {options:?}");
        }
    }
}
