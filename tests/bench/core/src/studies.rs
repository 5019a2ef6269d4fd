//! The core's measurements of itself. Field names become the headings of tables.

use std::time::Instant;

use serde::Serialize;
use stickyrack_bench::catalogue::{SHAPES, WORKLOADS, generate, plain};
use stickyrack_bench::leader::{Leader, Round};
use stickyrack_bench::quality::{Assignment, Judge, Quality};
use stickyrack_bench::workload::{Event, Shares, Workload, member_id, topic_name};
use stickyrack_core::{Balance, Options, Spread, Strategy};

const SEED: u64 = 1;

fn call_ms(leader: &mut Leader, round: &Round) -> f64 {
    let start = Instant::now();
    leader.lead(round);
    start.elapsed().as_secs_f64() * 1000.0
}

fn median_ms(leader: &mut Leader, round: &Round, seconds: f64) -> f64 {
    let mut times = Vec::new();
    for _warm_up_then_measure in 0..2 {
        times.clear();
        let start = Instant::now();
        while times.len() < 3 || start.elapsed().as_secs_f64() < seconds {
            times.push(call_ms(leader, round));
        }
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn judge<T>(workload: &Workload, start: Shares, end: &Shares, verdict: impl FnOnce(Judge) -> T) -> T {
    let mut assignment = Assignment::new();
    for (member, share) in end.iter().enumerate() {
        let topics = assignment.entry(member_id(member)).or_default();
        share
            .iter()
            .for_each(|&(topic, number)| topics.entry(topic_name(topic)).or_default().push(number as usize));
    }
    verdict(Judge::new(&Workload { event: Event::Owning(start), ..workload.clone() }.to_file(), &assignment))
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

#[derive(Serialize)]
pub struct Timing {
    ms: f64,
    rounds: u32,
    #[serde(flatten)]
    quality: Quality,
}

pub fn time(workload: &Workload, options: Options, seconds: f64) -> Timing {
    let mut leader = Leader::new(options.clone());
    let start = leader.start(workload);
    let ms = median_ms(&mut leader, &Round::new(workload, options, &start, false), seconds);
    let (end, rounds) = leader.finish(workload, &start);
    Timing { ms, rounds, quality: judge(workload, start, &end, |judge| judge.quality()) }
}

#[derive(Serialize)]
pub struct LoadRow {
    workload: &'static str,
    #[serde(rename = "count ms")]
    count: f64,
    #[serde(rename = "load ms")]
    load: f64,
    #[serde(rename = "time factor")]
    factor: f64,
    #[serde(rename = "busiest / yardstick")]
    busiest: f64,
    moved: u64,
}

/// The first round from an assignment by count, under either balance.
pub fn loads() -> Vec<LoadRow> {
    let row = |name| {
        let workload = generate(name, SEED, 1).expect("it is in the catalogue");
        let start = Leader::new(Options::default()).start(&workload);
        let [(count, _), (load, score)] = Balance::ALL.map(|balance| {
            let options = Options { balance, ..Options::default() };
            let (mut leader, round) =
                (Leader::new(options.clone()), Round::new(&workload, options, &start, false));
            leader.learn_loads(&round);
            (median_ms(&mut leader, &round, 0.3), leader.lead(&round).score())
        });
        let busiest = score.load.map(|it| rounded(it.busiest / it.yardstick)).expect("loads are known");
        LoadRow { workload: name, count, load, factor: rounded(load / count), busiest, moved: score.moved }
    };
    ["typical", "large", "large+hosts", "drifted", "mixed", "huge-racks"].map(row).into()
}

#[derive(Serialize)]
pub struct ShapeRow {
    shape: &'static str,
    members: usize,
    partitions: usize,
    #[serde(rename = "sticky ms")]
    sticky: u64,
    #[serde(rename = "strict ms")]
    strict: u64,
    #[serde(rename = "range ms")]
    range: u64,
}

/// The slowest single call of a new leader: from nothing, at the event, or in round two.
fn slowest_ms(workload: &Workload, options: Options) -> u64 {
    let mut leader = Leader::new(options.clone());
    let mut slowest = 0.0_f64;
    let mut play = |owned: &Shares| -> Shares {
        slowest = slowest.max(call_ms(&mut leader, &Round::new(workload, options.clone(), owned, false)));
        let rebalance = leader.assignor.last().expect("it has just led");
        let share =
            |member| rebalance.assignment(member).map(|(topic, number)| (topic.index(), number)).collect();
        (0..owned.len()).map(share).collect()
    };
    let mut start = play(&vec![Vec::new(); workload.members.len() - 1]);
    start.push(Vec::new());
    let granted = play(if let Event::Owning(shares) = &workload.event { shares } else { &start });
    play(&granted);
    slowest.ceil() as u64
}

pub fn shapes(names: &[String]) -> Vec<ShapeRow> {
    let chosen = WORKLOADS
        .into_iter()
        .chain(SHAPES)
        .filter(|name| names.is_empty() || names.iter().any(|it| it == name));
    let row = |shape| {
        let workload = generate(shape, SEED, 1).expect("a name from the catalogue");
        ShapeRow {
            shape,
            members: workload.members.len(),
            partitions: workload.partition_count(),
            sticky: slowest_ms(&workload, Options::default()),
            strict: slowest_ms(&workload, Options { spread: Spread::Strict, ..Options::default() }),
            range: slowest_ms(
                &workload,
                Options { strategy: Strategy::CooperativeRange, ..Options::default() },
            ),
        }
    };
    chosen.map(row).collect()
}

#[derive(Serialize)]
struct GrowthRow {
    from: String,
    to: String,
    #[serde(rename = "time factor")]
    time: f64,
    #[serde(rename = "memory factor")]
    memory: f64,
}

#[derive(Serialize)]
struct SpreadRow {
    workload: &'static str,
    spread: i64,
    #[serde(rename = "lower bound")]
    bound: i64,
    proof: &'static str,
    #[serde(rename = "gap %")]
    gap: f64,
    #[serde(rename = "buffers MB")]
    buffers: f64,
}

#[derive(Serialize)]
pub struct Scaling {
    scaling: Vec<GrowthRow>,
    spread: Vec<SpreadRow>,
}

/// Time and buffers for a leader that has settled the group and then takes the join.
fn cost([members, topics, size]: [usize; 3]) -> (f64, f64) {
    let (workload, options) = (plain(members, topics, size, SEED), Options::default());
    let mut leader = Leader::new(options.clone());
    let start = leader.start(&workload);
    let ms = median_ms(&mut leader, &Round::new(&workload, options, &start, false), 0.3);
    (ms, leader.assignor.buffer_bytes() as f64)
}

fn growth((from, to): ([usize; 3], [usize; 3])) -> GrowthRow {
    let name = |[members, topics, size]: [usize; 3]| format!("{members} members, {topics} × {size}");
    let (before, after) = (cost(from), cost(to));
    GrowthRow {
        from: name(from),
        to: name(to),
        time: rounded(after.0 / before.0),
        memory: rounded(after.1 / before.1),
    }
}

fn spread(name: &'static str) -> SpreadRow {
    /// Beyond this many partitions the search for an improving cycle takes too long.
    const PROVABLE: usize = 50_000;
    let workload = generate(name, SEED, 1).expect("a name from the catalogue");
    let mut leader = Leader::new(Options::default());
    let start = leader.start(&workload);
    let rebalance = leader.lead(&Round::new(&workload, Options::default(), &start, false));
    let share = |member| rebalance.target(member).map(|(topic, number)| (topic.index(), number)).collect();
    let target = (0..start.len()).map(share).collect();
    let (spread, bound, proof) = judge(&workload, start, &target, |judge| {
        let spread = judge.quality().spread;
        match workload.partition_count() <= PROVABLE && judge.proves_optimal() {
            true => (spread, spread, "no improving cycle"),
            false => (spread, judge.even_spread(), "even shares"),
        }
    });
    let gap = rounded((spread - bound) as f64 * 100.0 / bound as f64);
    SpreadRow {
        workload: name,
        spread,
        bound,
        proof,
        gap,
        buffers: rounded(leader.assignor.buffer_bytes() as f64 / 1e6),
    }
}

pub fn scaling() -> Scaling {
    let steps = [
        ([100, 100, 100], [100, 100, 1_000]),
        ([100, 100, 100], [100, 1_000, 100]),
        ([100, 100, 100], [1_000, 100, 100]),
        ([2_000, 500, 200], [2_000, 500, 2_000]),
        ([2_000, 50, 2_000], [2_000, 500, 2_000]),
        ([200, 500, 2_000], [2_000, 500, 2_000]),
    ];
    Scaling { scaling: steps.map(growth).into(), spread: WORKLOADS.map(spread).into() }
}
