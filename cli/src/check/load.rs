//! What cannot go with `stickyrack.balance=load`, and what cannot go without it.

use stickyrack_core::{Balance, Options, Strategy};

use super::Finding;
use super::config::{Config, is_placeholder};
use super::framework::Framework;
use super::spelling::squash;

const KEY: &str = "stickyrack.balance";

/// Each of stickyrack's settings with its line, name and value. A consumer's own come before the starter's.
fn options(config: &Config) -> impl Iterator<Item = (usize, &str, &str)> {
    let own = config.settings.iter();
    let own = own.filter_map(|(key, it)| Some((it.line, key.strip_prefix("stickyrack.")?, &*it.value)));
    own.chain(config.starter.iter().rev().map(|(entry, name)| (entry.line, &**name, &*entry.value)))
}

pub fn check(config: &Config) -> Vec<Finding> {
    let get = |name: &str| options(config).find(|it| squash(it.1) == name).map(|it| (it.0, it.2));
    match get("balance") {
        Some((line, value)) if squash(value) == Balance::Load.name() => {
            let mut findings = Vec::from_iter(cannot_measure(config, line));
            // The keys' own rules see to the listed classes, and to values that mean nothing.
            let strategy = get("strategy").map(|it| squash(it.1));
            let strategy = Strategy::ALL.into_iter().find(|it| Some(squash(it.name())) == strategy);
            let spread = get("spread").map(|it| it.1).filter(|it| Options::parse([("spread", *it)]).is_ok());
            for (name, value) in [("strategy", strategy.map(Strategy::name)), ("spread", spread)] {
                if let Some(error) =
                    value.and_then(|it| Options::parse([("balance", "load"), (name, it)]).err())
                {
                    let cause = format!("{error}, so the consumer fails to start");
                    let fix = format!("remove {KEY} or stickyrack.{name}");
                    findings.push(config.finding_at(line, "bad-option", KEY, cause, fix));
                }
            }
            findings
        }
        Some((_, value)) if is_placeholder(value) || squash(value) != Balance::Count.name() => Vec::new(),
        None if !config.is_whole() => Vec::new(),
        _ => options(config).filter_map(|it| needs_load(config, it)).collect(),
    }
}

fn needs_load(config: &Config, (line, name, value): (usize, &str, &str)) -> Option<Finding> {
    let is_refused = match &*squash(name) {
        "loadwindowms" => value.parse().is_ok_and(|it: u32| it != Options::default().load_window_ms),
        "costs" => !value.is_empty(),
        _ => false,
    };
    let key = format!("stickyrack.{name}");
    let cause = format!("{key} needs {KEY}=load, so the consumer fails to start");
    (is_refused && !is_placeholder(value)).then(|| {
        config.finding_at(line, "bad-option", &key, cause, format!("set {KEY}=load, or remove {key}"))
    })
}

fn cannot_measure(config: &Config, line: usize) -> Option<Finding> {
    let (cause, fix) = match config.framework {
        _ if config.uses_consumer_protocol() => (
            "with group.protocol=consumer the broker assigns, and measures no load",
            "set group.protocol=classic",
        ),
        _ if config.is_ours => return None,
        Framework::None | Framework::Spring => (
            "an assignor class cannot measure load, so Kafka's own consumer fails to start",
            "use StickyrackConsumer or the starter, and check with --stickyrack-consumer",
        ),
        _ => (
            "an assignor class cannot measure load, so Kafka's own consumer fails to start",
            "set it to count",
        ),
    };
    Some(config.finding_at(line, "cannot-measure", KEY, cause.into(), format!("remove {KEY}, or {fix}")))
}
