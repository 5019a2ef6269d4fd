//! Which of a file's keys reach the consumer, and under which of Kafka's names.

pub mod profiles;
mod spring;

use super::spelling::{KAFKA_KEYS, is_judged};
use super::syntax::Entry;

const CHANNELS: &str = "mp.messaging.incoming.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framework {
    /// Kafka's own keys.
    None,
    Spring,
    Quarkus,
    ConnectWorker,
    /// It overrides a few of its worker's settings.
    Connector,
}

pub enum Meaning {
    /// Of two with one key, that of the higher rank counts, and then the later.
    Setting {
        key: String,
        value: String,
        rank: u8,
        channel: Option<String>,
    },
    /// A property of the Spring Boot starter, without its prefix.
    Starter {
        key: String,
    },
    /// The framework does not pass it on. `proper` is how it must be spelt.
    Ignored {
        proper: String,
    },
    /// It bears on the consumer, in a way that is not understood here.
    Foreign {
        framework: &'static str,
    },
    Unrelated,
}

impl Framework {
    /// `None` if nothing in the file is a consumer's.
    pub fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<Self> {
        let keys: Vec<_> = entries.map(|entry| profiles::split_prefix(&entry.key).1.to_lowercase()).collect();
        let has = |starts: &[&str]| keys.iter().any(|key| starts.iter().any(|start| key.starts_with(start)));
        let worker =
            ["key.converter", "offset.storage.", "config.storage.", "plugin.path", "connect.bootstrap."];
        Some(match () {
            _ if has(&["spring.kafka.", "spring.cloud.stream."]) => Self::Spring,
            _ if has(&[CHANNELS]) => Self::Quarkus,
            _ if has(&["connector.class"]) => Self::Connector,
            _ if has(&worker) || has(&["consumer.partition.", "connect.consumer."]) => Self::ConnectWorker,
            _ if has(&["spring."]) => return has(&["stickyrack."]).then_some(Self::Spring),
            _ if keys.iter().any(|key| is_judged(key)) => Self::None,
            _ => return has(&["bootstrap.", "client.", "group."]).then_some(Self::None),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "Kafka",
            Self::Spring => "Spring Boot",
            Self::Quarkus => "Quarkus",
            Self::ConnectWorker | Self::Connector => "Kafka Connect",
        }
    }

    pub fn read(self, entry: &Entry) -> Meaning {
        let key = profiles::split_prefix(&entry.key).1;
        let setting = |key: &str, rank, channel: Option<&str>| Meaning::Setting {
            key: key.into(),
            value: entry.value.clone(),
            rank,
            channel: channel.map(Into::into),
        };
        let belongs_under = |prefix: &str, key: &str| match is_judged(key) {
            true => Meaning::Ignored { proper: format!("{prefix}{key}") },
            false => Meaning::Unrelated,
        };
        match self {
            Self::None => setting(key, 0, None),
            Self::Spring => spring::read(entry),
            Self::Quarkus => {
                if let Some((channel, key)) = key.strip_prefix(CHANNELS).and_then(split_channel) {
                    setting(key, 2, Some(channel.trim_matches('"')))
                } else if let Some(key) = ["smallrye-kafka.", "smallrye.kafka."]
                    .iter()
                    .find_map(|name| key.strip_prefix("mp.messaging.connector.")?.strip_prefix(name))
                {
                    setting(key, 1, None)
                } else if let Some(key) = key.strip_prefix("kafka.") {
                    key.strip_prefix("consumer.")
                        .map_or_else(|| setting(key, 0, None), |it| belongs_under("kafka.", it))
                } else {
                    belongs_under("kafka.", key.strip_prefix("quarkus.kafka.").unwrap_or(key))
                }
            }
            Self::ConnectWorker => {
                // The images of Confluent and Debezium put this before every key.
                let key = key.strip_prefix("connect.").filter(|_| entry.is_variable).unwrap_or(key);
                match key.strip_prefix("consumer.") {
                    Some(key) => key
                        .strip_prefix("override.")
                        .map_or_else(|| setting(key, 0, None), |it| belongs_under("consumer.", it)),
                    // The workers have a group of their own.
                    None if ["group.id", "session.timeout.ms", "heartbeat.interval.ms"].contains(&key) => {
                        Meaning::Unrelated
                    }
                    None => belongs_under("consumer.", key),
                }
            }
            Self::Connector => match key.strip_prefix("consumer.override.") {
                Some(key) => setting(key, 0, None),
                None => belongs_under("consumer.override.", key.strip_prefix("consumer.").unwrap_or(key)),
            },
        }
    }
}

/// A channel's name may have dots, in quotes or from a variable's underscores.
fn split_channel(rest: &str) -> Option<(&str, &str)> {
    let mut splits = rest.match_indices('.').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
    splits
        .find(|(_, key)| KAFKA_KEYS.contains(key) || key.starts_with("stickyrack.") || *key == "connector")
        .or_else(|| {
            rest.split_once('.').filter(|(_, key)| super::spelling::likely(key, KAFKA_KEYS).is_some())
        })
}
