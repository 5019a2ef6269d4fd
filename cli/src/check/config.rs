//! One consumer's settings, under Kafka's own keys.

use std::collections::BTreeMap;
use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

use super::Finding;

/// Spring Boot's prefixes for Kafka's keys, weakest first. A bare key beats them all.
const SPRING_PREFIXES: [&str; 3] =
    ["spring.kafka.properties.", "spring.kafka.consumer.", "spring.kafka.consumer.properties."];

/// A file with no key that starts like one of these is not a consumer's, or is in another format.
const CONSUMER_KEYS: [&str; 9] = [
    "bootstrap.",
    "client.",
    "group.",
    "heartbeat.",
    "max.poll.",
    "partition.",
    "session.",
    "stickyrack.",
    "spring.kafka.",
];

struct Setting {
    value: String,
    line: usize,
    precedence: usize,
}

pub struct Config {
    pub file: String,
    settings: BTreeMap<String, Setting>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut config = Self { file: path.display().to_string(), settings: BTreeMap::new() };
        let bytes = std::fs::read(path).map_err(|error| config.error(None, &error.to_string()))?;
        // The parser drops a last line that ends in a backslash, unless a newline follows.
        let text = UTF_8.decode(&bytes).0 + "\n";
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| config.error(error.line_number(), &error.to_string()))?;
            if let LineContent::KVPair(key, value) = line.content() {
                config.set(key, value.trim(), line.line_number());
            }
        }
        if !config.settings.keys().any(|key| CONSUMER_KEYS.iter().any(|start| key.starts_with(start))) {
            return Err(config.error(None, "no consumer settings here: expected lines like group.id=orders"));
        }
        Ok(config)
    }

    /// As in Java, the last of a repeated key counts.
    fn set(&mut self, key: &str, value: &str, line: usize) {
        let spring = SPRING_PREFIXES.iter().rposition(|prefix| key.starts_with(prefix));
        let key = spring.map_or(key, |position| &key[SPRING_PREFIXES[position].len()..]);
        let precedence = spring.unwrap_or(SPRING_PREFIXES.len());
        let (key, value) = match (spring, key) {
            (Some(_), "group-id" | "groupId") => ("group.id", value.to_owned()),
            (Some(_), "max-poll-records" | "maxPollRecords") => ("max.poll.records", value.to_owned()),
            (Some(_), "max-poll-interval" | "maxPollInterval") => ("max.poll.interval.ms", spring_ms(value)),
            (Some(_), "heartbeat-interval" | "heartbeatInterval") => {
                ("heartbeat.interval.ms", spring_ms(value))
            }
            _ => (key, value.to_owned()),
        };
        if self.settings.get(key).is_none_or(|earlier| earlier.precedence <= precedence) {
            self.settings.insert(key.to_owned(), Setting { value, line, precedence });
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|setting| setting.value.as_str())
    }

    /// None for a placeholder, whose value only the running program knows.
    pub fn number(&self, key: &str, default: u32) -> Result<Option<u32>, String> {
        let Some(Setting { value, line, .. }) = self.settings.get(key) else { return Ok(Some(default)) };
        if is_placeholder(value) {
            return Ok(None);
        }
        let number = value.parse::<i32>().ok().and_then(|number| u32::try_from(number).ok());
        let hint = if value.contains(['#', '!']) { "; a comment needs a line of its own" } else { "" };
        let problem = || format!("{key} is {value:?}, not a whole number from 0 to {}{hint}", i32::MAX);
        number.map(Some).ok_or_else(|| self.error(Some(*line), &problem()))
    }

    /// The setting as a cause quotes it, with a note if the file does not have it.
    pub fn quote(&self, key: &str, value: u32) -> String {
        format!("{key}={value}{}", if self.settings.contains_key(key) { "" } else { " (the default)" })
    }

    /// Whether the broker assigns, and sets the session and the heartbeat (KIP-848).
    pub fn uses_consumer_protocol(&self) -> bool {
        self.get("group.protocol").is_some_and(|protocol| protocol.eq_ignore_ascii_case("consumer"))
    }

    pub fn instance_id(&self) -> Option<&str> {
        self.get("group.instance.id").filter(|id| !id.is_empty())
    }

    pub fn finding(&self, rule: &'static str, setting: &'static str, cause: String, fix: String) -> Finding {
        let line = self.settings.get(setting).map(|setting| setting.line);
        Finding { file: self.file.clone(), line, rule, setting, cause, fix }
    }

    fn error(&self, line: Option<usize>, problem: &str) -> String {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}: {problem}", self.file)
    }
}

pub fn is_placeholder(value: &str) -> bool {
    value.contains("${") || value.contains("{{")
}

/// Turns Spring's `3s` into `3000`. Anything else is left for `Config::number` to judge.
fn spring_ms(duration: &str) -> String {
    let units = [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)];
    let ms = units
        .iter()
        .find_map(|(unit, ms)| duration.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(*ms));
    ms.map_or_else(|| duration.to_owned(), |ms| ms.to_string())
}
