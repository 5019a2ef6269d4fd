//! The tables and sentences that the terminal and the page share.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::describe::ask::{Protocol, Share};
use crate::describe::reads::Reads;
use crate::describe::report::{GroupReport, Report};
use crate::load::{self, BUSIEST, RATIO, amount, percent};
use crate::table::Align::{Left, Right};
use crate::table::{Table, grouped, partition_list};

const UNKNOWN: &str = "-";

fn count(number: Option<impl Display>) -> String {
    number.map_or(UNKNOWN.into(), grouped)
}

fn size(reads: Option<Reads>) -> String {
    count(reads.map(|it| it.partitions))
}

fn share(reads: Option<Reads>) -> String {
    reads.and_then(Reads::cross_zone_share).map_or(UNKNOWN.into(), percent)
}

fn load_of(reads: Option<Reads>) -> String {
    reads.and_then(|it| it.load).map_or(UNKNOWN.into(), amount)
}

fn gigabytes(bytes: Option<f64>) -> String {
    match bytes.map(|it| it / 1e9) {
        None => UNKNOWN.into(),
        Some(gigabytes) if gigabytes >= 100.0 => grouped(gigabytes.round()),
        Some(gigabytes) => format!("{gigabytes:.2}"),
    }
}

fn crossing(reads: Option<Reads>) -> String {
    gigabytes(reads.filter(|it| it.partitions > 0).and_then(|it| it.cross_zone_bytes_per_day))
}

fn assigner(group: &GroupReport) -> String {
    match group.protocol {
        Protocol::Consumer => format!("{} (KIP-848)", group.assignor),
        Protocol::Classic if group.assignor.is_empty() => UNKNOWN.into(),
        Protocol::Classic => group.assignor.into(),
    }
}

pub fn overview(report: &Report) -> Table {
    let mut table = Table::new(&[
        ("group", Left),
        ("state", Left),
        ("assignor", Left),
        ("members", Right),
        ("unowned", Right),
        ("lag", Right),
        ("cross-zone", Right),
        ("at best", Right),
        ("GB/day saved", Right),
        ("moves", Right),
        (BUSIEST, Right),
        ("by load", Right),
        ("warnings", Left),
    ]);
    for group in &report.groups {
        table.row(&[
            &group.id,
            &group.state,
            &assigner(group),
            &grouped(group.members.len()),
            &count(group.unowned),
            &count(group.lag),
            &share(group.reads),
            &share(group.best_reads),
            &gigabytes(group.saved_bytes_per_day()),
            &count(group.best.map(|_| group.moves.len())),
            &load::cells(group.current.and_then(|it| it.load))[0],
            &load::cells(group.by_load.as_ref().and_then(|it| it.score.load))[0],
            &Vec::from_iter(group.findings.iter().map(|it| it.kind)).join(", "),
        ]);
    }
    table
}

pub fn headline(group: &GroupReport) -> String {
    let (ours, members) = (group.members.iter().filter(|it| it.stickyrack).count(), group.members.len());
    match (members, group.reads) {
        (0, _) => format!("{}, lag {}", group.state, count(group.lag)),
        (_, None) => format!("{}, {} members, lag {}", group.state, grouped(members), count(group.lag)),
        _ => {
            let ours = format!("stickyrack in {} of {} members", grouped(ours), grouped(members));
            format!("{}, {}, {ours}, lag {}", group.state, assigner(group), count(group.lag))
        }
    }
}

/// The members, and the hosts if any has several.
pub fn details(group: &GroupReport) -> Vec<Table> {
    let figures = [
        ("partitions", Right),
        ("load", Right),
        ("lag", Right),
        ("cross-zone", Right),
        ("GB/day across", Right),
    ];
    let start = [("member", Left), ("host", Left), ("rack", Left)];
    let mut members = Table::new(&[&start[..], &figures, &[("assigned", Left)]].concat());
    for it in &group.members {
        let (rack, lag, reads) = (it.rack.unwrap_or(UNKNOWN), count(it.lag), it.reads);
        members.row(&[
            &it.name,
            &it.host,
            &rack,
            &size(reads),
            &load_of(reads),
            &lag,
            &share(reads),
            &crossing(reads),
            &partition_list(it.assigned),
        ]);
    }
    let mut hosts =
        Table::new(&[&[("host", Left), ("members", Right), ("racks", Left)], &figures[..]].concat());
    for it in &group.hosts {
        let racks =
            if it.racks.is_empty() { UNKNOWN.into() } else { Vec::from_iter(it.racks.clone()).join(", ") };
        let (members, lag, reads) = (grouped(it.members), count(it.lag), it.reads);
        hosts.row(&[
            &it.host,
            &members,
            &racks,
            &size(reads),
            &load_of(reads),
            &lag,
            &share(reads),
            &crossing(reads),
        ]);
    }
    let tables = [(!group.members.is_empty(), members), (group.hosts.len() < group.members.len(), hosts)];
    tables.into_iter().filter(|it| it.0).map(|it| it.1).collect()
}

fn span(reads: impl Iterator<Item = Option<Reads>> + Clone) -> String {
    let sizes = reads.flatten().map(|it| it.partitions);
    match (sizes.clone().min(), sizes.max()) {
        (least, most) if least == most => count(least),
        (least, most) => format!("{} to {}", count(least), count(most)),
    }
}

pub fn comparison(group: &GroupReport) -> Option<Table> {
    let mut table = Table::new(&[
        ("", Left),
        ("per member", Right),
        ("per host", Right),
        ("remote", Right),
        ("off leader", Right),
        ("cross-zone", Right),
        ("GB/day across", Right),
        (BUSIEST, Right),
        (RATIO, Right),
        ("load across", Right),
    ]);
    let by_load = group.gain_by_load().map(|it| (it.score, Some(it.reads)));
    let rows = [
        ("now", Some((group.current?, group.reads))),
        ("at best", Some((group.best?, group.best_reads))),
        ("by load", by_load),
    ];
    for (index, (label, row)) in rows.into_iter().enumerate() {
        let Some((score, reads)) = row else { continue };
        let [busiest, ratio] = load::cells(score.load);
        table.row(&[
            &label,
            &span(group.members.iter().map(|it| [it.reads, it.best_reads, it.by_load_reads][index])),
            &span(group.hosts.iter().map(|it| [it.reads, it.best_reads, it.by_load_reads][index])),
            &grouped(score.remote),
            &grouped(score.off_leader),
            &share(reads),
            &crossing(reads),
            &busiest,
            &ratio,
            &reads.and_then(Reads::cross_zone_load_share).map_or(UNKNOWN.into(), percent),
        ]);
    }
    Some(if group.by_load.is_some() { table } else { table.without(&[BUSIEST, RATIO, "load across"]) })
}

pub fn load_verdict(group: &GroupReport) -> Option<String> {
    let by_load = group.gain_by_load()?;
    let (now, after) = (group.current?.load?.busiest, by_load.score.load?.busiest);
    // Less is within the band, and within a sample's noise.
    if now < 1.05 * after {
        return Some("balance=load would not relieve the busiest member".into());
    }
    Some(format!(
        "balance=load would take {} off the busiest member, and move {} of {} partitions",
        percent(1.0 - after / now),
        grouped(by_load.moves.len()),
        grouped(by_load.reads.partitions),
    ))
}

pub fn verdict(group: &GroupReport) -> String {
    let options = group.best_options.iter().flatten().map(|(key, value)| format!("{key}={value}"));
    let moves = match group.moves.len() {
        0 => "nothing".into(),
        moves => format!("{} of {} partitions", grouped(moves), size(group.best_reads)),
    };
    let saving = match group.saved_bytes_per_day() {
        Some(bytes) if bytes > 0.0 => {
            format!(", and save about {} GB a day across zones", gigabytes(Some(bytes)))
        }
        _ => String::new(),
    };
    format!("stickyrack ({}) would move {moves}{saving}", Vec::from_iter(options).join(", "))
}

/// A row for each pair of members, up to `most`.
pub fn moves(group: &GroupReport, most: usize) -> Table {
    let mut pairs = BTreeMap::<_, Share>::new();
    for it in &group.moves {
        pairs.entry((it.from, it.to)).or_default().entry(it.topic.clone()).or_default().push(it.partition);
    }
    let mut table = Table::new(&[("from", Left), ("to", Left), ("moves", Left)]);
    for ((from, to), partitions) in pairs.iter().take(most) {
        table.row(&[&from.unwrap_or("nobody"), to, &partition_list(partitions)]);
    }
    if pairs.len() > most {
        table.row(&[
            &"...",
            &"...",
            &format!("{} more rows; --json has them all", grouped(pairs.len() - most)),
        ]);
    }
    table
}

pub fn footnotes(report: &Report) -> Vec<String> {
    let fetching = match report.follower_fetching {
        Some(true) => "on, so a member that sends its rack reads from any in-sync replica there",
        Some(false) => "off, so every member reads from each partition's leader",
        None => "unknown",
    };
    let notes = report.notes.iter().map(|note| format!("note: {note}"));
    [format!("follower fetching: {fetching}")].into_iter().chain(notes).collect()
}
