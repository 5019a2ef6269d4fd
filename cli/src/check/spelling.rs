//! What a misspelt name is likely to mean.

/// Those of Kafka's keys that some rule reads.
pub const KAFKA_KEYS: [&str; 9] = [
    "client.rack",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "max.poll.records",
    "partition.assignment.strategy",
    "session.timeout.ms",
];

pub fn is_judged(key: &str) -> bool {
    KAFKA_KEYS.contains(&key) || key.starts_with("stickyrack.")
}

/// In lower case, and without punctuation.
pub fn squash(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The nearest candidate, if it differs by at most two letters, or by one in a short name.
pub fn likely<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let name = squash(name);
    let slack = if name.len() < 10 { 1 } else { 2 };
    let scored = candidates.into_iter().map(|it| (squash(it.as_ref()), it));
    let scored = scored.filter(|(squashed, _)| squashed.len().abs_diff(name.len()) <= slack);
    let scored = scored.map(|(squashed, it)| (strsim::osa_distance(&name, &squashed), it));
    scored.filter(|(distance, _)| *distance <= slack).min_by_key(|(distance, _)| *distance).map(|(_, it)| it)
}
