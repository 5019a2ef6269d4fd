//! The sticky target has the best cost under every option.

use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, Options, Spread};

use crate::groups::{MEDIUM, SMALL, Size, TINY, WEIGHT_MULTIPLE, random_group, sticky_options};
use crate::model::{Cost, Model};
use crate::oracle::{brute_force, plain_flow};
use crate::random::Random;
use crate::run::{assign_with, claims};

/// One assignor serves all the groups, which also shows that nothing leaks from one to the next.
fn compare(groups: impl Iterator<Item = GroupFile> + Clone, oracle: fn(&Model) -> Cost) {
    for options in sticky_options() {
        let mut assignor = Assignor::stateless(options.clone());
        for group in groups.clone() {
            let model = Model::new(&group, &options);
            let outcome = assign_with(&mut assignor, &group, 0);
            let target = model.members_in(&outcome.target);
            let case = || format!("{options:?} {}", serde_json::to_string(&group).unwrap());
            assert_eq!(model.cost(&target), oracle(&model), "{}", case());
            let owned = model.partitions.iter().filter_map(|it| Some((it, it.owner?)));
            let measures = [model.measure(model.partitions.iter().zip(target)), model.measure(owned)];
            for (score, ([balance, _], placement, spread)) in
                [outcome.score, outcome.current].iter().zip(measures)
            {
                let reported =
                    [score.remote, score.off_leader, score.moved, score.strayed].map(|it| it as i64);
                assert_eq!((reported, score.spread as i64), (placement, spread), "{}", case());
                assert_eq!((score.balance * WEIGHT_MULTIPLE as f64).round() as i64, balance, "{}", case());
            }
        }
    }
}

#[test]
fn matches_brute_force_on_tiny_groups() {
    let is_tiny = |group: &GroupFile| Model::new(group, &Options::default()).partitions.len() <= 6;
    compare((0..2_000).map(|seed| random_group(seed, TINY)).filter(is_tiny), brute_force);
}

#[test]
fn matches_a_plain_flow_on_small_groups() {
    compare((0..1_500).map(|seed| random_group(seed, SMALL)), plain_flow);
}

#[test]
fn matches_a_plain_flow_on_medium_groups() {
    compare((0..100).map(|seed| random_group(seed, MEDIUM)), plain_flow);
}

/// Counts this large make the solver move runs of units at a coarser scale first.
#[test]
fn matches_a_plain_flow_where_few_members_have_large_topics() {
    let size = Size { members: 4, topics: 3, partitions_per_topic: 200 };
    compare((0..25).map(|seed| random_group(seed, size)), plain_flow);
}

#[test]
fn beyond_fifty_members_only_tiebreak_spread_may_fall_short() {
    for seed in 0..4 {
        let random = &mut Random(seed);
        let mut group = GroupFile::default();
        for topic in ["a", "b", "c"] {
            let replicas = (0..70).map(|_| vec![Some(format!("rack-{}", random.below(3)))]);
            group.topics.0.insert(topic.into(), TopicEntry::Replicas(replicas.collect()));
        }
        for member in 0..55 {
            group.members.push(MemberEntry {
                id: format!("m{member}"),
                rack: Some(format!("rack-{}", random.below(4))),
                host: Some(format!("host-{}", member / 4)),
                topics: group.topics.keys().cloned().collect(),
                owned: claims(
                    &[0; 3].map(|_| (["a", "b", "c"][random.below(3)].into(), random.below(70) as i32)),
                ),
                ..MemberEntry::default()
            });
        }
        for spread in Spread::ALL {
            let options = Options { spread, ..Options::default() };
            let model = Model::new(&group, &options);
            let target = assign_with(&mut Assignor::stateless(options), &group, 0).target;
            let (cost, best) = (model.cost(&model.members_in(&target)), plain_flow(&model));
            assert_eq!(cost[..6], best[..6]);
            assert!(cost[6] <= best[6] + if spread == Spread::Strict { 0 } else { best[6] / 200 });
        }
    }
}

/// Balance tries a sample of so dense a network first, and 70 racks are more than a word has bits.
#[test]
fn matches_a_plain_flow_where_subscriptions_are_dense_and_racks_many() {
    const MEMBERS: usize = 90;
    // The first members read only the first topics: not at all, with no room to spare, or too few to fill them.
    for (confined, their_topics) in [(0, 0), (10, 10), (10, 6)] {
        let (random, mut group) = (&mut Random(1), GroupFile::default());
        let topic = |number: usize| format!("t{number:02}");
        for number in 0..MEMBERS {
            let mut replicas = || Vec::from_iter([0; 2].map(|_| Some(format!("rack-{}", random.below(70)))));
            group.topics.0.insert(topic(number), TopicEntry::Replicas(vec![replicas(), replicas()]));
            let is_read =
                |&topic: &usize| if number < confined { topic < their_topics } else { random.below(20) > 0 };
            let topics = (0..MEMBERS).filter(is_read).map(topic).collect();
            group.members.push(MemberEntry {
                id: format!("m{number:02}"),
                rack: Some(format!("rack-{}", number % 70)),
                topics,
                owned: claims(&[(topic(random.below(MEMBERS)), random.below(2) as i32)]),
                ..MemberEntry::default()
            });
        }
        let model = Model::new(&group, &Options::default());
        let target = assign_with(&mut Assignor::stateless(Options::default()), &group, 0).target;
        assert_eq!(model.cost(&model.members_in(&target))[..6], plain_flow(&model)[..6], "{their_topics}");
    }
}

/// Too large for the oracles, and dense enough that audiences share their arcs to members.
#[test]
fn finds_a_planted_optimum_under_nested_subscriptions() {
    const MEMBERS: usize = 700;
    let (random, mut group) = (&mut Random(1), GroupFile::default());
    let rack = |number: usize| Some(format!("rack-{}", number % 3));
    let topic = |number: usize| format!("t{number:03}");
    for number in 0..MEMBERS {
        // Member n can read all of topic n locally, and so can about half of the others.
        let replicas = (0..12).map(|_| vec![rack(number), rack(number + 1 + random.below(2))]);
        group.topics.0.insert(topic(number), TopicEntry::Replicas(replicas.collect()));
        group.members.push(MemberEntry {
            id: format!("m{number:03}"),
            rack: rack(number),
            topics: (0..MEMBERS.min(number + 3)).map(topic).collect(),
            ..MemberEntry::default()
        });
    }
    let outcome = assign_with(&mut Assignor::stateless(Options::default()), &group, 0);
    assert_eq!((outcome.score.remote, outcome.score.off_leader), (0, 0));
    for (member, share) in group.members.iter().zip(&outcome.target) {
        assert_eq!(share.len(), 12);
        assert!(share.iter().all(|(topic, _)| member.topics.contains(topic)));
    }
}
