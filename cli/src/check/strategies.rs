//! Strategy lists that do not do what they seem to.

use stickyrack_core::Strategy;

use super::Finding;
use super::config::{Config, is_placeholder};
use super::spelling::likely;

const KEY: &str = "partition.assignment.strategy";
const OURS: &str = "io.stickyrack.kafka.";
const KAFKAS: &str = "org.apache.kafka.clients.consumer.";

fn class_of(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::CooperativeSticky => "CooperativeStickyAssignor",
        Strategy::Sticky => "StickyAssignor",
        Strategy::Range => "RangeAssignor",
        Strategy::RoundRobin => "RoundRobinAssignor",
        Strategy::CooperativeRange => "CooperativeRangeAssignor",
        Strategy::CooperativeRoundRobin => "CooperativeRoundRobinAssignor",
    }
}

/// An entry of the list, with its strategy unless it is a class of the user's own.
struct Entry {
    class: String,
    strategy: Option<Strategy>,
    /// librdkafka takes protocol names where Java takes classes.
    was_protocol_name: bool,
}

impl Entry {
    fn new(text: &str) -> Self {
        if let Ok(strategy) = text.parse() {
            let class = format!("{OURS}{}", class_of(strategy));
            return Self { class, strategy: Some(strategy), was_protocol_name: true };
        }
        let simple_name = text.strip_prefix(OURS).or(text.strip_prefix(KAFKAS));
        let strategy = Strategy::ALL.into_iter().find(|&strategy| simple_name == Some(class_of(strategy)));
        let is_only_ours =
            |it: &Strategy| matches!(it, Strategy::CooperativeRange | Strategy::CooperativeRoundRobin);
        let strategy = strategy.filter(|it| text.starts_with(OURS) || !is_only_ours(it));
        Self { class: text.to_owned(), strategy, was_protocol_name: false }
    }

    fn is(&self, cooperative: bool) -> bool {
        self.strategy.is_some_and(|strategy| strategy.is_cooperative() == cooperative)
    }
}

fn classes<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    entries.map(|entry| entry.class.as_str()).collect::<Vec<_>>().join(",")
}

fn entries(listed: &str) -> impl Iterator<Item = Entry> {
    listed.split(',').map(str::trim).filter(|text| !text.is_empty()).map(Entry::new)
}

/// The strategies of the listed classes that are stickyrack's.
pub fn ours(config: &Config) -> Vec<Strategy> {
    let listed = config.get(KEY).filter(|_| !config.uses_consumer_protocol()).unwrap_or_default();
    let ours = entries(listed).filter(|entry| entry.class.starts_with(OURS) && !entry.was_protocol_name);
    ours.filter_map(|entry| entry.strategy).collect()
}

/// A class that is neither the user's own nor one that exists.
fn misspelt(config: &Config, entry: &Entry) -> Option<Finding> {
    let class = &entry.class;
    let simple_name = class.rsplit('.').next().unwrap_or_default();
    let in_package = |package: &str| Strategy::ALL.map(|strategy| format!("{package}{}", class_of(strategy)));
    let meant = match likely(class, [OURS, KAFKAS].into_iter().flat_map(in_package)) {
        Some(meant) if exists(&meant) => Some(meant),
        None if class.contains('.') && !class.contains("stickyrack") => return None,
        _ => likely(simple_name, Strategy::ALL.map(class_of))
            .or_else(|| likely(class, Strategy::ALL.map(Strategy::name))?.parse().ok().map(class_of))
            .map(|simple_name| format!("{OURS}{simple_name}")),
    };
    let cause = format!("there is no class {class}, so the consumer fails to start");
    let fix = match meant {
        Some(meant) => format!("write {meant}"),
        None => format!("name a class with its package, such as {OURS}{}", class_of(Strategy::default())),
    };
    Some(config.finding("unknown-class", KEY, cause, fix))
}

fn exists(class: &str) -> bool {
    Entry::new(class).strategy.is_some()
}

pub fn check(config: &Config) -> Vec<Finding> {
    let listed = config.get(KEY);
    if config.uses_consumer_protocol() {
        return listed.filter(|list| !list.is_empty()).map(|_| unused(config)).into_iter().collect();
    }
    let Some(listed) = listed else {
        return Vec::from_iter((config.is_whole() && !config.is_ours).then(|| eager_default(config)));
    };
    let entries: Vec<_> = entries(listed).collect();

    let unknown = entries.iter().filter(|entry| entry.strategy.is_none() && !is_placeholder(listed));
    let mut findings: Vec<_> = unknown.filter_map(|entry| misspelt(config, entry)).collect();
    if entries.iter().any(|entry| entry.was_protocol_name) {
        let cause = format!("{listed:?} holds librdkafka's strategy names, and Java takes only class names");
        let fix = format!("set {KEY}={}", classes(entries.iter()));
        findings.push(config.finding("librdkafka-strategy-name", KEY, cause, fix));
    }
    if entries.iter().any(|entry| entry.is(true)) && entries.iter().any(|entry| entry.is(false)) {
        let cause = format!(
            "a consumer is cooperative only if every listed assignor is, so {} makes this one eager",
            classes(entries.iter().filter(|entry| entry.is(false))),
        );
        let kept = classes(entries.iter().filter(|entry| !entry.is(false)));
        let fix = format!("set {KEY}={kept} once every member offers it");
        findings.push(config.finding("silently-eager", KEY, cause, fix));
    }
    findings
}

fn eager_default(config: &Config) -> Finding {
    let cause =
        format!("{KEY} is not set, and the default list holds RangeAssignor, which makes the consumer eager");
    let fix = format!("set {KEY}={OURS}{}", class_of(Strategy::CooperativeSticky));
    config.finding("silently-eager", KEY, cause, fix)
}

fn unused(config: &Config) -> Finding {
    let cause = format!("with group.protocol=consumer the broker assigns, and the consumer refuses {KEY}");
    let fix = format!("remove {KEY} and choose with group.remote.assignor, or set group.protocol=classic");
    config.finding("strategy-with-consumer-protocol", KEY, cause, fix)
}
