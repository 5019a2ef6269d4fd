//! Spring Boot's binding: relaxed for its own properties, and exact inside the map `properties`.

use super::Meaning;
use crate::check::spelling::{KAFKA_KEYS, is_judged, likely, squash};
use crate::check::syntax::Entry;

const CONSUMER_MAP: &str = "spring.kafka.consumer.properties";

/// Boot's own names for those of Kafka's keys that are judged.
const OWN: [(&str, &str); 4] = [
    ("group-id", "group.id"),
    ("heartbeat-interval", "heartbeat.interval.ms"),
    ("max-poll-interval", "max.poll.interval.ms"),
    ("max-poll-records", "max.poll.records"),
];

pub fn read(entry: &Entry) -> Meaning {
    let setting = |key: &str, value, rank| Meaning::Setting { key: key.into(), value, rank, channel: None };
    for (map, rank) in [(CONSUMER_MAP, 2), ("spring.kafka.properties", 0)] {
        if let Some(key) = below(&entry.key, map) {
            return setting(&key.replace("][", ".").replace(['[', ']'], ""), entry.value.clone(), rank);
        }
    }
    if let Some(key) = below(&entry.key, "stickyrack") {
        return Meaning::Starter { key: key.into() };
    }
    if below(&entry.key, "spring.cloud.stream").is_some() {
        return Meaning::Foreign { framework: "Spring Cloud Stream" };
    }
    let consumers = below(&entry.key, "spring.kafka.consumer");
    let name = consumers.or(below(&entry.key, "spring.kafka")).unwrap_or(&entry.key);
    let is_bound = consumers.is_some() && (entry.is_variable || !name.contains('.'));
    if let Some((_, key)) = OWN.iter().find(|(own, _)| is_bound && squash(own) == squash(name)) {
        let value = if key.ends_with(".ms") { milliseconds(&entry.value) } else { entry.value.clone() };
        return setting(key, value, 1);
    }
    let is_boots = name.len() < entry.key.len();
    let proper = match likely(name, OWN.map(|(own, _)| own)).filter(|_| consumers.is_some()) {
        Some(own) => Some(format!("spring.kafka.consumer.{own}")),
        None if is_judged(name) => Some(format!("{CONSUMER_MAP}.{name}")),
        None => likely(name, KAFKA_KEYS).filter(|_| is_boots).map(|key| format!("{CONSUMER_MAP}.{key}")),
    };
    proper.map_or(Meaning::Unrelated, |proper| Meaning::Ignored { proper })
}

/// What follows `prefix`, each of whose elements may be in any case, and have dashes or underscores.
fn below<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    prefix.split('.').try_fold(key, |rest, element| {
        let (first, rest) = rest.split_at(rest.find(['.', '['])?);
        (squash(first) == element).then(|| rest.strip_prefix('.').unwrap_or(rest))
    })
}

/// Turns `3s` or `PT3S` into `3000`. Anything else is left for `Config::number` to judge.
fn milliseconds(duration: &str) -> String {
    let lower = duration.to_lowercase();
    let plain = lower.strip_prefix("pt").unwrap_or(&lower);
    let units = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    let ms =
        units.iter().find_map(|(unit, ms)| plain.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(*ms));
    ms.map_or_else(|| duration.to_owned(), |ms| ms.to_string())
}
