//! The simulation file as it is written.

use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use stickyrack_core::file::{ByTopic, MemberEntry, TopicEntry};

use super::settings::{ConfigSection, ModelSection};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SimulationFile {
    pub topics: ByTopic<TopicEntry>,
    pub members: Vec<MemberEntry>,
    #[serde(default)]
    pub loads: ByTopic<Vec<Option<f64>>>,
    /// A saved group has it. It means nothing here, where the group settles first.
    #[serde(rename = "round_two")]
    _round_two: Option<bool>,
    pub duration_ms: Option<u32>,
    pub balance: Option<NameOr<Vec<String>>>,
    pub strategy: Option<NameOr<Vec<String>>>,
    pub client: Option<NameOr<Vec<String>>>,
    #[serde(default)]
    pub config: ConfigSection,
    #[serde(default)]
    pub model: ModelSection,
    #[serde(default)]
    pub events: Vec<EventEntry>,
}

/// One struct for all kinds, because serde's tagged enums lose the place of an error.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an event")]
pub struct EventEntry {
    pub at_ms: u32,
    pub event: Kind,
    pub member: Option<NameOr<MemberEntry>>,
    pub for_ms: Option<u32>,
    pub topic: Option<String>,
    pub partitions: Option<TopicEntry>,
    pub topics: Option<Vec<String>>,
    pub surge: Option<u32>,
    pub unavailable: Option<u32>,
    pub startup_ms: Option<u32>,
    pub ready_ms: Option<u32>,
    pub retire: Option<bool>,
    pub loads: Option<Vec<Option<f64>>>,
    pub factor: Option<f64>,
    pub partition: Option<usize>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Restart,
    Pause,
    SlowPoll,
    Leave,
    Retire,
    Crash,
    Join,
    Grow,
    Subscribe,
    Failover,
    Deploy,
    Load,
}

impl EventEntry {
    /// A key that is still there once the event has taken those that it needs.
    pub fn leftover(&self) -> Option<&'static str> {
        let keys = [
            self.member.as_ref().map(|_| "member"),
            self.for_ms.map(|_| "for_ms"),
            self.topic.as_ref().map(|_| "topic"),
            self.partitions.as_ref().map(|_| "partitions"),
            self.topics.as_ref().map(|_| "topics"),
            self.surge.map(|_| "surge"),
            self.unavailable.map(|_| "unavailable"),
            self.startup_ms.map(|_| "startup_ms"),
            self.ready_ms.map(|_| "ready_ms"),
            self.retire.map(|_| "retire"),
            self.loads.as_ref().map(|_| "loads"),
            self.factor.map(|_| "factor"),
            self.partition.map(|_| "partition"),
        ];
        keys.into_iter().flatten().next()
    }
}

/// A string, or else a list or an object.
pub enum NameOr<T> {
    Name(String),
    Whole(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NameOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::Name(String::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for NameOr<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a name")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self::Name(name.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(items)).map(Self::Whole)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(entries)).map(Self::Whole)
    }
}
