//! `balance=load` in one step of the leader. `--nocapture` prints the figures of docs/load.md.

use fastrand::Rng;
use serde_json::json;
use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry, assign_json};
use stickyrack_core::{Assignor, Options};

use crate::groups::{SMALL, partition_count, random_group};
use crate::run::{Outcome, Share, assign, claims, group, holding, spelt};
use crate::skewed::{busiest, load_of, partitions, skewed_group, summary, yardstick};

const SEEDS: std::ops::Range<u64> = 0..200;

fn by_load(group: &GroupFile) -> Outcome {
    assign(group, Options::parse([("balance", "load")]).unwrap())
}

fn settled_by_count(group: &GroupFile) -> GroupFile {
    holding(group, &assign(group, Options::default()).target)
}

fn count(shares: &[Share]) -> usize {
    shares.iter().map(Vec::len).sum()
}

fn round_two(group: &GroupFile, first: &Outcome) -> GroupFile {
    let mut next = holding(group, &first.assignment);
    next.members
        .iter_mut()
        .zip(&first.revoke)
        .for_each(|(member, revoked)| member.previous = claims(revoked));
    next
}

/// Both rounds. Returns what the members own then.
fn handover(group: &GroupFile) -> Vec<Share> {
    let second = by_load(&round_two(group, &by_load(group)));
    assert_eq!(count(&second.revoke), 0);
    second.assignment
}

fn drift(group: &mut GroupFile, seed: u64, most: f64) {
    let mut random = Rng::with_seed(seed);
    group
        .loads
        .0
        .values_mut()
        .flatten()
        .flatten()
        .for_each(|it| *it *= 1.0 + most * (2.0 * random.f64() - 1.0));
}

#[test]
fn skewed_groups_end_in_the_band_with_few_moves_and_little_across_zones() {
    let mut figures = [const { Vec::new() }; 4];
    for seed in SEEDS {
        let group = settled_by_count(&skewed_group(seed));
        let (before, after) = (assign(&group, Options::default()).target, handover(&group));
        let moved =
            before.iter().zip(&after).flat_map(|(old, new)| old.iter().filter(|it| !new.contains(it)));
        let is_far = |(topic, number): &(String, i32), member: &MemberEntry| matches!(&group.topics[topic], TopicEntry::Replicas(all) if all[*number as usize][0] != member.rack);
        let far =
            after.iter().zip(&group.members).flat_map(|(share, it)| share.iter().filter(|p| is_far(p, it)));
        let total: f64 = partitions(&group).iter().map(|it| load_of(&group, it)).sum();
        figures[0].push(busiest(&group, &before) / yardstick(&group));
        figures[1].push(busiest(&group, &after) / yardstick(&group));
        figures[2].push(moved.count() as f64 / count(&after) as f64);
        figures[3].push(far.map(|it| load_of(&group, it)).sum::<f64>() / total);
        assert_eq!(
            by_load(&holding(&group, &after)).target,
            after,
            "seed {seed}: inside the band nothing moves"
        );
    }
    let [before, after, moved, far] = figures.map(summary);
    println!(
        "median and worst: by count {before:.3?}, by load {after:.3?}, moved {moved:.3?}, cross-zone {far:.3?}"
    );
    assert!(before.0 > 1.3 && after.1 <= 1.1 && moved.0 <= 0.08 && far.0 <= 0.05);
}

#[test]
fn a_group_that_ignored_racks_comes_near_when_load_moves_it() {
    let far = SEEDS.filter_map(|seed| {
        let group = skewed_group(seed);
        let group = holding(&group, &assign(&group, Options::parse([("locality", "off")]).unwrap()).target);
        let Outcome { current, score, .. } = by_load(&group);
        current.load.filter(|it| it.busiest > 1.1 * it.yardstick).and(score.load).map(|it| it.off_leader)
    });
    let (median, worst) = summary(far.collect());
    println!("cross-zone: median {median:.3}, worst {worst:.3}");
    assert!(median <= 0.08);
}

#[test]
fn tiny_groups_are_near_the_true_optimum() {
    let gaps = SEEDS.map(|seed| {
        let random = &mut Rng::with_seed(seed);
        let (members, size) = (random.usize(2..4), random.u32(4..9));
        let loads = Vec::from_iter((0..size).map(|_| 100_f64.powf(random.f64())));
        let members = Vec::from_iter((0..members).map(|it| json!({"id": it.to_string(), "topics": ["t"]})));
        let group = group(json!({"topics": {"t": size}, "members": members, "loads": {"t": loads}}));
        let busiest_of = |choice: usize| {
            let mut sums = [0.0; 3];
            (0..size)
                .for_each(|it| sums[choice / members.len().pow(it) % members.len()] += loads[it as usize]);
            sums.into_iter().fold(0.0, f64::max)
        };
        let best = (0..members.len().pow(size)).map(busiest_of).fold(f64::INFINITY, f64::min);
        busiest(&group, &handover(&settled_by_count(&group))) / best
    });
    let (median, worst) = summary(gaps.collect());
    println!("times the optimum: median {median:.3}, worst {worst:.3}");
    // The yardstick is within 11/9 of the optimum for three members.
    assert!(median < 1.05 && worst <= 1.1 * 11.0 / 9.0);
}

#[test]
fn round_two_revokes_nothing_after_drift_whether_or_not_members_say_what_they_gave_up() {
    for seed in SEEDS {
        let group = settled_by_count(&skewed_group(seed));
        let first = by_load(&group);
        for (mut second, most) in
            [(round_two(&group, &first), 0.9), (holding(&group, &first.assignment), 0.2)]
        {
            drift(&mut second, seed, most);
            let outcome = by_load(&second);
            assert!(count(&first.revoke) == 0 || count(&outcome.revoke) == 0, "seed {seed}, drift {most}");
        }
    }
}

#[test]
fn weights_hosts_and_mixed_subscriptions_end_in_the_band_too() {
    for seed in SEEDS {
        let (mut group, mut random) = (skewed_group(seed), Rng::with_seed(seed));
        for (index, member) in group.members.iter_mut().enumerate() {
            member.weight = (seed % 2 == 0).then(|| [50, 100, 100, 400][random.usize(..4)]);
            member.host = (seed % 3 == 0).then(|| format!("h{}", index % 3));
            member.topics.retain(|_| index == 0 || seed % 5 > 1 || random.u8(..3) > 0);
        }
        let group = settled_by_count(&group);
        let after = handover(&group);
        assert!(busiest(&group, &after) <= 1.1 * yardstick(&group), "seed {seed}");
    }
}

#[test]
fn a_member_that_joins_gets_work_and_one_that_leaves_is_made_up_for() {
    let mut shares_of_fair = Vec::new();
    for seed in SEEDS {
        let start = settled_by_count(&skewed_group(seed));
        let mut group = GroupFile { round_two: Some(false), ..holding(&start, &handover(&start)) };
        group.members.push(MemberEntry { id: "new".into(), ..skewed_group(seed).members.swap_remove(0) });
        let joined = by_load(&group).target;
        let fair = partitions(&group).iter().map(|it| load_of(&group, it)).sum::<f64>() / joined.len() as f64;
        let got = joined[joined.len() - 1].iter().map(|it| load_of(&group, it)).sum::<f64>();
        assert!(got > 0.0 && busiest(&group, &joined) <= 1.1 * yardstick(&group), "seed {seed}");
        shares_of_fair.push(got / fair);
        let mut group = holding(&group, &joined);
        group.members.remove(1);
        assert!(busiest(&group, &by_load(&group).target) <= 1.1 * yardstick(&group), "seed {seed}");
    }
    assert!(summary(shares_of_fair).0 > 0.75);
}

#[test]
fn hot_partitions_go_to_different_hosts() {
    let member = |id, host, owned| json!({"id": id, "host": host, "topics": ["t"], "owned": {"t": [owned]}});
    let members = [member("a", "x", 0), member("b", "x", 1), member("c", "y", 2), member("d", "y", 3)];
    let group = group(json!({"topics": {"t": 4}, "members": members, "loads": {"t": [90, 90, 1, 1]}}));
    let loads =
        by_load(&group).target.into_iter().map(|it| it.iter().map(|it| load_of(&group, it)).sum::<f64>());
    let loads = Vec::from_iter(loads);
    assert!(
        [loads[0] + loads[1], loads[2] + loads[3]].iter().all(|host| (90.0..=92.0).contains(host)),
        "{loads:?}"
    );
}

#[test]
fn any_group_gives_each_partition_to_one_subscriber_in_any_input_order_and_replays() {
    for seed in 0..1_500 {
        let (mut group, mut random) = (random_group(seed, SMALL), Rng::with_seed(seed));
        for (name, topic) in group.topics.iter() {
            let load = |_| {
                [None, Some(0.0), Some(1e15), Some(1e-9), Some(random.f64() * 100.0)]
                    [random.usize(..9).min(4)]
            };
            group.loads.0.insert(name.clone(), (0..partition_count(topic)).map(load).collect());
        }
        let mut leader = Assignor::new(Options::parse([("balance", "load")]).unwrap());
        let outcome = crate::run::assign_with(&mut leader, &group, 0);
        assert_eq!(count(&outcome.target), count(&assign(&group, Options::default()).target), "seed {seed}");
        for (share, member) in outcome.target.iter().zip(&group.members) {
            assert!(share.iter().all(|(topic, _)| member.topics.contains(topic)), "seed {seed}");
        }
        let replayed = GroupFile::parse(&leader.last().unwrap().group_file()).unwrap();
        let sorted = |mut shares: Vec<Share>| {
            shares.sort();
            shares
        };
        assert_eq!(sorted(by_load(&replayed).target), sorted(outcome.target.clone()), "seed {seed}");
        group.members.reverse();
        assert!(by_load(&group).target.iter().rev().eq(&outcome.target), "seed {seed}");
    }
}

#[test]
fn with_no_loads_or_only_zeros_the_result_is_that_of_count() {
    for seed in 0..50 {
        let mut group = skewed_group(seed);
        group.loads.0.values_mut().flatten().for_each(|it| *it = Some(0.0).filter(|_| seed % 2 == 0));
        assert_eq!(by_load(&group), assign(&group, Options::default()));
    }
}

fn two_members(topics: serde_json::Value, loads: serde_json::Value) -> GroupFile {
    let names = Vec::from_iter(topics.as_object().unwrap().keys());
    group(
        json!({"topics": topics, "loads": loads, "members": [{"id": "a", "topics": names}, {"id": "b", "topics": names}]}),
    )
}

#[test]
fn an_unknown_load_is_its_topics_mean_or_else_everyones_and_costs_multiply() {
    let group = two_members(json!({"a": 3, "b": 1, "new": 1}), json!({"a": [10, 30, null], "b": [110]}));
    let total = |costs| {
        let mut leader =
            Assignor::stateless(Options::parse([("balance", "load"), ("costs", costs)]).unwrap());
        group.load(leader.begin()).unwrap();
        leader.assign(0).unwrap().member_loads().iter().map(|(_, load)| load).sum::<f64>()
    };
    assert_eq!(total(""), 10.0 + 30.0 + 20.0 + 110.0 + 50.0);
    assert_eq!(total("b:0.5, new:2"), 10.0 + 30.0 + 20.0 + 55.0 + 100.0);
}

#[test]
fn idle_partitions_are_spread_since_they_may_wake() {
    let group =
        two_members(json!({"busy": 2, "idle": 6}), json!({"busy": [100, 90], "idle": [0, 0, 0, 0, 0, 0]}));
    assert_eq!(
        Vec::from_iter(spelt(&by_load(&group).target).iter().map(|it| it.matches("idle").count())),
        [3, 3]
    );
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (settings, expected) in [
        ("strategy=range balance=load", "the range strategy cannot honour balance=load"),
        ("spread=strict balance=load", "balance=load cannot honour spread=strict"),
        ("costs=a:2", "costs need balance=load"),
        ("load_window_ms=500", "a load window needs balance=load"),
        ("balance=load load_window_ms=5", r#"load_window_ms "5" is not a whole number from 100"#),
        ("balance=load costs=a:NaN", r#"the cost "NaN" of "a" is not a number from 0"#),
        ("balance=load costs=a", r#"costs has "a": expected TOPIC:NUMBER"#),
        ("balance=load costs=a:1,a:2", r#"costs has "a" twice"#),
    ] {
        let error = Options::parse(settings.split(' ').map(|it| it.split_once('=').unwrap())).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    for (loads, expected) in [
        (json!({"t": [1]}), r#"loads: topic "t" has 2 partitions and 1 loads"#),
        (json!({"u": [1]}), r#"loads: topic "u" is not among the topics"#),
        (json!({"t": [1, -2]}), r#"loads: the load -2.0 of "t" partition 1 is not a number from 0"#),
    ] {
        let text = json!({"topics": {"t": 2}, "members": [], "loads": loads}).to_string();
        let error = assign_json(&text, &Options::default()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
