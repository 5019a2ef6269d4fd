//! The tables and sentences that the terminal and the page share.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::describe::ask::{Protocol, Share};
use crate::describe::report::{GroupReport, Reads, Report};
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
    reads.and_then(Reads::cross_zone_share).map_or(UNKNOWN.into(), |it| format!("{:.0}%", 100.0 * it))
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
    let figures = [("load", Right), ("lag", Right), ("cross-zone", Right), ("GB/day across", Right)];
    let start = [("member", Left), ("host", Left), ("rack", Left)];
    let mut members = Table::new(&[&start[..], &figures, &[("partitions", Left)]].concat());
    for it in &group.members {
        let (rack, lag, reads) = (it.rack.unwrap_or(UNKNOWN), count(it.lag), it.reads);
        members.row(&[
            &it.name,
            &it.host,
            &rack,
            &size(reads),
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
        hosts.row(&[&it.host, &members, &racks, &size(reads), &lag, &share(reads), &crossing(reads)]);
    }
    let tables = [(!group.members.is_empty(), members), (group.hosts.len() < group.members.len(), hosts)];
    tables.into_iter().filter(|it| it.0).map(|it| it.1).collect()
}

fn span(reads: impl Iterator<Item = Option<Reads>> + Clone) -> String {
    let loads = reads.flatten().map(|it| it.partitions);
    match (loads.clone().min(), loads.max()) {
        (least, most) if least == most => count(least),
        (least, most) => format!("{} to {}", count(least), count(most)),
    }
}

pub fn comparison(group: &GroupReport) -> Option<Table> {
    let mut table = Table::new(&[
        ("", Left),
        ("member load", Right),
        ("host load", Right),
        ("remote", Right),
        ("off leader", Right),
        ("cross-zone", Right),
        ("GB/day across", Right),
    ]);
    for (label, score, is_best) in [("now", group.current?, false), ("at best", group.best?, true)] {
        let pick = move |now, best| if is_best { best } else { now };
        let reads = pick(group.reads, group.best_reads);
        table.row(&[
            &label,
            &span(group.members.iter().map(|it| pick(it.reads, it.best_reads))),
            &span(group.hosts.iter().map(|it| pick(it.reads, it.best_reads))),
            &grouped(score.remote),
            &grouped(score.off_leader),
            &share(reads),
            &crossing(reads),
        ]);
    }
    Some(table)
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
