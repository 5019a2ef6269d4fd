//! Keys that have no effect, and those of stickyrack's that would fail the consumer's start.

use stickyrack_core::{Balance, Locality, Options, Spread, Strategy};

use super::config::{Config, is_placeholder};
use super::spelling::{KAFKA_KEYS, likely, squash};
use super::{Finding, strategies};

const OPTIONS: [&str; 8] =
    ["locality", "spread", "weight", "host", "balance", "costs", "load.window.ms", "group.file"];
const STARTER_ONLY: [&str; 3] = ["enabled", "strategy", "handover-timeout"];

pub fn check(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (entry, proper) in &config.ignored {
        let cause = format!("{} does not pass {} to the consumer", config.framework.name(), entry.key);
        findings.push(config.finding_at(
            entry.line,
            "ignored-key",
            &entry.key,
            cause,
            format!("write {proper}"),
        ));
    }
    let strategies = strategies::ours(config);
    for (key, setting) in &config.settings {
        if let Some(option) = key.strip_prefix("stickyrack.") {
            let known = OPTIONS.into_iter().find(|&it| it == option);
            findings.extend(check_option(
                config,
                setting.line,
                option,
                &setting.value,
                known,
                &OPTIONS,
                &strategies,
            ));
        } else if let Some(meant) = likely(key, KAFKA_KEYS).filter(|meant| meant != key) {
            let cause = format!("Kafka has no setting {key}, and ignores it");
            findings.push(config.finding("ignored-key", key, cause, format!("write {meant}")));
        } else if let Some(meant) = likely(key, OPTIONS.map(|option| format!("stickyrack.{option}"))) {
            let cause = format!("neither Kafka nor stickyrack reads {key}");
            findings.push(config.finding("ignored-key", key, cause, format!("write {meant}")));
        }
    }
    let hyphened = OPTIONS.map(|it| if it == "load.window.ms" { "load-window-ms" } else { it });
    let properties = [&hyphened[..], &STARTER_ONLY].concat();
    for (entry, option) in &config.starter {
        let known = properties.iter().copied().find(|it| squash(it) == squash(option));
        findings.extend(check_option(
            config,
            entry.line,
            option,
            &entry.value,
            known,
            &properties,
            &strategies,
        ));
    }
    findings
}

fn check_option(
    config: &Config,
    line: usize,
    written: &str,
    value: &str,
    known: Option<&str>,
    options: &[&str],
    strategies: &[Strategy],
) -> Option<Finding> {
    let key = format!("stickyrack.{written}");
    let Some(option) = known else {
        let cause = format!("stickyrack has no setting {key}, so the consumer fails to start");
        let fix = likely(written, options).map_or_else(
            || format!("remove it: the settings are {}", options.join(", ")),
            |meant| format!("write stickyrack.{meant}"),
        );
        return Some(config.finding_at(line, "unknown-option", &key, cause, fix));
    };
    // The starter takes this one in any of Boot's spellings.
    let relaxed =
        Strategy::ALL.into_iter().find(|it| option == "strategy" && squash(it.name()) == squash(value));
    let is_own = ["group.file", "enabled", "handover-timeout"].contains(&option);
    if is_own
        || is_placeholder(value)
        || relaxed.is_some()
        || (option, &*squash(value)) == ("strategy", "auto")
    {
        return None;
    }
    let parse = |strategy: Strategy| Options::parse([("strategy", strategy.name()), (option, value)]).err();
    let error = match option {
        // Whether the balance is load is a rule of its own.
        "costs" | "load.window.ms" | "load-window-ms" => {
            Options::parse([("balance", "load"), (&option.replace(['.', '-'], "_"), value)]).err()
        }
        _ => [Strategy::default()].iter().chain(strategies).find_map(|&strategy| parse(strategy)),
    }?;
    let values = match option {
        "locality" => Locality::ALL.map(Locality::name).to_vec(),
        "spread" => Spread::ALL.map(Spread::name).to_vec(),
        "balance" => Balance::ALL.map(Balance::name).to_vec(),
        "strategy" => Strategy::ALL.map(Strategy::name).to_vec(),
        _ => Vec::new(),
    };
    let fix = match likely(value, values).filter(|&meant| meant != value) {
        Some(meant) => format!("set {key}={meant}"),
        None => format!("change or remove {key}"),
    };
    Some(config.finding_at(line, "bad-option", &key, format!("{error}, so the consumer fails to start"), fix))
}
