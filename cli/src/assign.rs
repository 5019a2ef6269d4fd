//! `stickyrack assign`: one group under one strategy, or under all of them side by side.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use stickyrack_core::file::{GroupFile, assign_json};
use stickyrack_core::{Assignor, Balance, LoadScore, Options, Rebalance, Score, Spread, Strategy};

use crate::input::Input;
use crate::load::{self, BUSIEST, RATIO, amount, percent};
use crate::table::Align::{Left, Right};
use crate::table::{Table, grouped, partition_list, printable};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// cooperative-sticky (default), sticky, range, roundrobin, cooperative-range or cooperative-roundrobin
    #[arg(long, value_name = "S")]
    strategy: Option<String>,
    /// Which racks are a partition's own: nearest (default), replica, leader or off
    #[arg(long, value_name = "L")]
    locality: Option<String>,
    /// When to spread each topic over the members: tiebreak (default) or strict
    #[arg(long, value_name = "S")]
    spread: Option<String>,
    /// What the members get even shares of: count (default), or load, from the file's loads
    #[arg(long, value_name = "B")]
    balance: Option<String>,
    /// What a record of each topic costs under --balance load, as in orders:2.5,audit:0.1; the default is 1
    #[arg(long, value_name = "TOPIC:COST")]
    costs: Option<String>,
    /// Score every strategy on this group
    #[arg(long, conflicts_with = "strategy")]
    compare: bool,
    /// Print JSON, with every partition
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<ExitCode, Box<dyn Error>> {
    let flags = [
        ("strategy", &args.strategy),
        ("locality", &args.locality),
        ("spread", &args.spread),
        ("balance", &args.balance),
        ("costs", &args.costs),
    ];
    let options = Options::parse(flags.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?))))?;
    let text = args.input.read()?;
    let blame = |error| args.input.blame(error);
    let file = GroupFile::parse(&text).map_err(blame)?;
    note_unlisted_topics(&file);
    note_unused_options(&file, &options);
    if args.compare {
        let rows = compare(&file, options).map_err(blame)?;
        if args.json {
            writeln!(out, "{}", serde_json::to_string(&rows)?)?;
        } else {
            write!(out, "{}", comparison(&rows))?;
        }
    } else if args.json {
        // The same call as in every binding, so that the bytes are the same.
        drop(file);
        writeln!(out, "{}", assign_json(&text, &options).map_err(blame)?)?;
    } else {
        file.check(&options).map_err(blame)?;
        let mut assignor = Assignor::stateless(options.clone());
        file.load(assignor.begin()).map_err(blame)?;
        print(assignor.assign(0)?, options.strategy, out)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// In a live group such a topic was deleted. In a typed file it is more often misspelt.
fn note_unlisted_topics(file: &GroupFile) {
    let subscribed = file.members.iter().flat_map(|member| &member.topics);
    let unlisted: BTreeSet<_> = subscribed.filter(|&name| !file.topics.contains_key(name)).collect();
    for name in unlisted {
        eprintln!("skipped: a member subscribes to {name:?}, which is not in `topics`");
    }
}

fn note_unused_options(file: &GroupFile, options: &Options) {
    let has_loads = file.loads.values().flatten().flatten().any(|&rate| rate > 0.0);
    if options.balance == Balance::Load && !has_loads {
        eprintln!("balanced by count: the file has no `loads` above 0");
    }
    for (name, _) in options.costs.iter().filter(|it| !file.topics.contains_key(&it.0)) {
        eprintln!("skipped: --costs names {name:?}, which is not in `topics`");
    }
}

fn print(rebalance: Rebalance, strategy: Strategy, out: &mut impl Write) -> io::Result<()> {
    let mut table = Table::new(&[
        ("member", Left),
        ("host", Left),
        ("rack", Left),
        ("load now", Right),
        ("load after", Right),
        ("partitions", Right),
        ("remote", Right),
        ("off leader", Right),
        ("keeps", Right),
        ("gains", Right),
        ("gives up", Right),
        ("target", Left),
    ]);
    let mut members: Vec<_> = (0..rebalance.member_count()).collect();
    members.sort_by_key(|&member| rebalance.member_id(member));
    let (mut partitions, mut kept, mut withheld) = (0, 0, 0);
    let loads = rebalance.member_loads();
    for &member in &members {
        let (load_now, load_after) = loads.get(member).copied().unwrap_or_default();
        let summary = rebalance.member_summary(member);
        partitions += summary.load;
        kept += summary.kept;
        withheld += summary.load - rebalance.assignment(member).len();
        table.row(&[
            &rebalance.member_id(member),
            &summary.host.unwrap_or("-"),
            &summary.rack.unwrap_or("-"),
            &amount(load_now),
            &amount(load_after),
            &grouped(summary.load),
            &grouped(summary.remote),
            &grouped(summary.off_leader),
            &grouped(summary.kept),
            &grouped(summary.gained),
            &grouped(summary.given_up),
            &target_list(rebalance, member),
        ]);
    }
    let (current, score) = (rebalance.current_score(), rebalance.score());
    let [owned, partitions, moved, withheld] =
        [kept as u64 + score.moved, partitions as u64, score.moved, withheld as u64].map(grouped);
    let [before, after] = [current, score]
        .map(|it| format!("{} remote, {} off leader", grouped(it.remote), grouped(it.off_leader)));
    match current.load.zip(score.load) {
        Some((now, after)) => writeln!(out, "{table}\n{}", load_summary(now, after))?,
        None => writeln!(out, "{}", table.without(&["load now", "load after"]))?,
    }
    writeln!(out, "current: {owned} owned, {before}")?;
    writeln!(
        out,
        "{strategy}: {partitions} assigned, {after}, {moved} moved, {withheld} withheld until round two"
    )?;
    rebalance.warnings().iter().try_for_each(|warning| writeln!(out, "warning: {}", printable(warning)))
}

fn load_summary(now: LoadScore, after: LoadScore) -> Table {
    let figures = [BUSIEST, RATIO, "remote load", "off-leader load"].map(|it| (it, Right));
    let mut table = Table::new(&[&[("", Left)], &figures[..]].concat());
    for (label, score) in [("now", now), ("after", after)] {
        let [busiest, ratio] = load::cells(Some(score));
        table.row(&[&label, &busiest, &ratio, &percent(score.remote), &percent(score.off_leader)]);
    }
    table
}

fn target_list(rebalance: Rebalance, member: usize) -> String {
    let target: Vec<_> = rebalance.target(member).collect();
    let topics = target.chunk_by(|a, b| a.0 == b.0);
    partition_list(
        topics.map(|run| (rebalance.topic_name(run[0].0), Vec::from_iter(run.iter().map(|it| it.1)))),
    )
}

#[derive(Serialize)]
struct Compared {
    strategy: &'static str,
    /// Only under `--balance load`.
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<&'static str>,
    least_load: usize,
    most_load: usize,
    score: Score,
}

/// Round robin cannot honour a locality, but its remote partitions are counted by it all the same.
/// So it is with costs under `balance=count`.
fn compare(file: &GroupFile, options: Options) -> stickyrack_core::Result<Vec<Compared>> {
    let mut rows = Vec::new();
    let is_by_load = options.balance == Balance::Load;
    let by_load = Strategy::ALL.into_iter().filter(|it| is_by_load && it.is_sticky());
    let by_count = Strategy::ALL.map(|it| (it, Balance::Count));
    for (strategy, balance) in by_load.map(|it| (it, Balance::Load)).chain(by_count) {
        let options = Options { strategy, balance, ..options.clone() };
        if let Err(refusal) = file.check(&options) {
            eprintln!("left out: {refusal}");
            continue;
        }
        if options.spread != Spread::default() && !strategy.is_sticky() {
            eprintln!("left out: the {strategy} strategy cannot honour spread={}", options.spread);
            continue;
        }
        let mut assignor = Assignor::stateless(options);
        file.load(assignor.begin())?;
        let rebalance = assignor.assign(0)?;
        let loads: Vec<_> = (0..rebalance.member_count()).map(|it| rebalance.target(it).count()).collect();
        rows.push(Compared {
            strategy: strategy.name(),
            by: is_by_load.then_some(balance.name()),
            least_load: loads.iter().copied().min().unwrap_or(0),
            most_load: loads.iter().copied().max().unwrap_or(0),
            score: rebalance.score(),
        });
    }
    Ok(rows)
}

fn comparison(rows: &[Compared]) -> Table {
    let mut table = Table::new(&[
        ("strategy", Left),
        ("by", Left),
        (BUSIEST, Right),
        (RATIO, Right),
        ("partitions", Right),
        ("balance", Right),
        ("remote", Right),
        ("off leader", Right),
        ("moved", Right),
        ("strayed", Right),
        ("spread", Right),
    ]);
    for Compared { strategy, by, least_load, most_load, score } in rows {
        let [busiest, ratio] = load::cells(score.load);
        table.row(&[
            strategy,
            &by.unwrap_or_default(),
            &busiest,
            &ratio,
            &format!("{} to {}", grouped(least_load), grouped(most_load)),
            &format!("{:.2}", score.balance),
            &grouped(score.remote),
            &grouped(score.off_leader),
            &grouped(score.moved),
            &grouped(score.strayed),
            &grouped(score.spread),
        ]);
    }
    let table = if rows.iter().any(|it| it.by.is_some()) { table } else { table.without(&["by"]) };
    if rows.iter().any(|it| it.score.load.is_some()) { table } else { table.without(&[BUSIEST, RATIO]) }
}
