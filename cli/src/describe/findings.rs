//! What is wrong with a group, worst first.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use stickyrack_core::Balance;

use super::ask::{Group, Protocol, Survey};
use super::plan::Plan;
use super::report::{GroupReport, MemberReport};
use crate::table::ranges;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub message: String,
}

/// A finding gives this many names, and counts the rest.
const NAMED: usize = 5;

/// Assignors under which every member gives up everything for each rebalance: Kafka's, and kafkajs's.
const EAGER: [&str; 4] = ["range", "roundrobin", "sticky", "RoundRobinAssigner"];

pub fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(NAMED).map(|it| it.as_ref().to_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, kind: &'static str, message: impl Into<String>) {
        self.0.push(Finding { kind, message: message.into() });
    }

    /// Only if there is any name.
    fn name(&mut self, kind: &'static str, what: &str, names: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut names = names.into_iter().peekable();
        if names.peek().is_some() {
            self.add(kind, format!("{what}: {}", some_of(names)));
        }
    }
}

pub fn of(group: &Group, survey: &Survey, report: &GroupReport, unowned: &[(&str, i32)]) -> Vec<Finding> {
    let mut found = Findings::default();
    if group.members.is_empty() {
        return found.0;
    }
    if group.state != "Stable" {
        found.add("rebalancing", "it is rebalancing; if that goes on, --watch names who comes and goes");
    }
    if group.is_hidden_by_rebalance() {
        return found.0;
    }
    let members =
        |test: fn(&MemberReport) -> bool| report.members.iter().filter(move |it| test(it)).map(|it| it.name);
    let unowned = unowned.chunk_by(|a, b| a.0 == b.0);
    let unowned =
        unowned.map(|run| format!("{} {}", run[0].0, ranges(&Vec::from_iter(run.iter().map(|it| it.1)))));
    found.name("unowned", "partitions with no reader", unowned);
    found.name("shared", "partitions with several readers", shared(group));
    let missing = group.topics().into_iter().filter(|&it| survey.topics.0.get(it).is_some_and(Vec::is_empty));
    found.name("missing_topic", "subscribed topics that do not exist", missing);
    let idle_hosts = report.hosts.iter().filter(|it| it.reads.is_some_and(|it| it.partitions == 0));
    found.name("idle_host", "hosts that read nothing", idle_hosts.map(|it| it.host));
    found.name("idle_member", "members that read nothing", members(|it| it.assigned.is_empty()));
    leadership(group, survey, &mut found);
    racks(group, survey, report, &mut found);
    if group.protocol == Protocol::Classic && EAGER.contains(&&*group.assignor) {
        found.add("eager", format!("{} is eager: every rebalance stops every member", group.assignor));
    }
    let is_leaving_range = group.assignor == "range" && report.members.iter().all(|it| !it.stickyrack);
    if is_leaving_range && group.topics().len() > 1 {
        let message = "range keeps partition n of each topic together; to keep that, adopt cooperative-range";
        found.add("co_partitioned", message);
    }
    found.0
}

fn shared(group: &Group) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let repeated = group.members.iter().flat_map(|it| it.partitions()).filter(|&it| !seen.insert(it));
    BTreeSet::from_iter(repeated).into_iter().map(|(topic, number)| format!("{topic} {number}")).collect()
}

/// The coordinator does not say who leads, so a stock leader shows only in its result.
fn leadership(group: &Group, survey: &Survey, found: &mut Findings) {
    let (mut stock, mut by_options) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for member in &group.members {
        match member.profile.options {
            Some((locality, spread)) => {
                let options = (locality.name(), spread.name(), member.profile.balance == Balance::Load);
                by_options.entry(options).or_default().push(&member.name)
            }
            None => stock.push(&member.name),
        }
    }
    if by_options.len() > 1 {
        let kinds = by_options.iter().map(|(&(locality, spread, is_by_load), names)| {
            let balance = if is_by_load { " balance=load" } else { "" };
            format!("locality={locality} spread={spread}{balance} ({})", some_of(names))
        });
        found.name("differing_options", "options differ, and whoever leads applies its own", kinds);
    }
    if by_options.is_empty() || stock.is_empty() {
        return;
    }
    // A leader that balances by load knows other loads than the sample's.
    let would_move = |plan: Plan| plan.options.balance == Balance::Count && plan.best.moved > 0;
    if by_options.len() == 1 && Plan::as_sent(group, &survey.topics).is_ok_and(would_move) {
        found.name(
            "stock_leader",
            "stickyrack would assign otherwise, so a stock member seems to lead",
            stock,
        );
    } else {
        found.name(
            "stock_members",
            "stickyrack does not assign whenever one of these stock members leads",
            stock,
        );
    }
}

fn racks(group: &Group, survey: &Survey, report: &GroupReport, found: &mut Findings) {
    let partitions = group.topics().into_iter().filter_map(|it| survey.topics.0.get(it)).flatten();
    let racks: BTreeSet<_> =
        partitions.flat_map(|it| it.racks.iter().flatten()).map(String::as_str).collect();
    if racks.len() < 2 {
        return;
    }
    let silent = || report.members.iter().filter(|it| !it.sends_rack);
    let hint = if silent().any(|it| it.rack.is_none()) { " (--rack places them by address)" } else { "" };
    found.name("no_rack", &format!("members that send no rack{hint}"), silent().map(|it| it.name));
    let foreign: BTreeSet<_> =
        report.members.iter().filter_map(|it| it.rack).filter(|it| !racks.contains(it)).collect();
    found.name("foreign_rack", "members' racks in which no broker has a replica", foreign);
}
