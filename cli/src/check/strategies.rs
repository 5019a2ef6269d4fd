//! Strategy lists that do not do what they seem to.

use stickyrack_core::Strategy;

use super::Finding;
use super::config::Config;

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

pub fn lists_our_cooperative_class(config: &Config) -> bool {
    let listed = config.get(KEY).filter(|_| !config.uses_consumer_protocol()).unwrap_or_default();
    entries(listed).any(|entry| entry.is(true) && entry.class.starts_with(OURS) && !entry.was_protocol_name)
}

pub fn check(config: &Config) -> Vec<Finding> {
    let listed = config.get(KEY);
    if config.uses_consumer_protocol() {
        return listed.filter(|list| !list.is_empty()).map(|_| unused(config)).into_iter().collect();
    }
    let Some(listed) = listed else { return vec![eager_default(config)] };
    let entries: Vec<_> = entries(listed).collect();

    let mut findings = Vec::new();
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
