//! The parts of a group file, and loading them into a [`Group`].

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::json::{Object, from_json};
use crate::wire::Reading;
use crate::{Error, Group, MemberInfo, RackId, Result};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GroupFile {
    pub topics: ByTopic<TopicEntry>,
    #[serde(deserialize_with = "objects")]
    pub members: Vec<MemberEntry>,
    /// For each partition its records a second, or null where that is unknown.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub loads: ByTopic<Vec<Option<f64>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round_two: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum TopicEntry {
    Count(usize),
    /// For each partition the racks of its replicas, the preferred leader's first.
    Replicas(Vec<Vec<Option<String>>>),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct MemberEntry {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u32>,
    pub topics: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub owned: ByTopic<Vec<i64>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub previous: ByTopic<Vec<i64>>,
}

/// An object keyed by topic, in which a repeated key is an error and not a silent overwrite.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ByTopic<T>(pub BTreeMap<String, T>);

impl GroupFile {
    pub fn parse(text: &str) -> Result<Self> {
        from_json(text)
    }

    /// Fills an empty group.
    pub fn load(&self, group: &mut Group) -> Result<()> {
        for (name, topic) in self.topics.iter() {
            topic.load(name, group).map_err(|error| error.at("topics"))?;
        }
        for (index, member) in self.members.iter().enumerate() {
            member.load(group).map_err(|error| error.at(format_args!("members[{index}]")))?;
        }
        for (name, rates) in self.loads.iter() {
            load_rates(name, rates, group).map_err(|error| error.at("loads"))?;
        }
        group.is_round_two = self.round_two;
        Ok(())
    }
}

fn load_rates(name: &str, rates: &[Option<f64>], group: &mut Group) -> Result<()> {
    let topic = group.topic(name);
    let Some(size) = group.partitions(topic).map(<[_]>::len) else {
        return Err(Error::input(format!("topic {name:?} is not among the topics")));
    };
    if size != rates.len() {
        return Err(Error::input(format!("topic {name:?} has {size} partitions and {} loads", rates.len())));
    }
    for (number, rate) in (0..).zip(rates).filter_map(|(number, rate)| Some((number, (*rate)?))) {
        if !(0.0..=Reading::MAX_RATE).contains(&rate) {
            let most = Reading::MAX_RATE;
            return Err(Error::input(format!(
                "the load {rate:?} of {name:?} partition {number} is not a number from 0 to {most:e}"
            )));
        }
        group.rates.push(((topic, number), rate.abs()));
    }
    Ok(())
}

impl TopicEntry {
    pub fn load(&self, name: &str, group: &mut Group) -> Result<()> {
        let partitions = match self {
            Self::Count(count) => return group.add_topic(name, *count).map(drop),
            Self::Replicas(partitions) => partitions,
        };
        let topic = group.add_topic(name, partitions.len())?;
        let mut racks: Vec<RackId> = Vec::new();
        for (partition, replicas) in partitions.iter().enumerate() {
            racks.clear();
            racks.extend(replicas.iter().map(|rack| group.rack(rack.as_deref().unwrap_or_default())));
            group.set_replicas(topic, partition, &racks)?;
        }
        Ok(())
    }
}

impl MemberEntry {
    fn load(&self, group: &mut Group) -> Result<()> {
        let mut member = group.add_member(MemberInfo {
            id: &self.id,
            instance_id: self.instance_id.as_deref(),
            rack: self.rack.as_deref(),
            host: self.host.as_deref(),
            weight: self.weight,
            generation: self.generation.unwrap_or(-1),
            user_data: None,
        })?;
        for name in &self.topics {
            let topic = member.topic(name);
            member.subscribe(topic)?;
        }
        for (claims, is_owned) in [(&self.owned, true), (&self.previous, false)] {
            for (name, numbers) in claims.iter() {
                let topic = member.topic(name);
                for number in numbers.iter().filter_map(|&number| i32::try_from(number).ok()) {
                    if is_owned { member.own(topic, number) } else { member.previous(topic, number) }
                }
            }
        }
        Ok(())
    }
}

fn objects<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<MemberEntry>, D::Error> {
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Object(member)| member).collect())
}

impl<'de> Deserialize<'de> for TopicEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = TopicEntry;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a partition count, or a list of each partition's racks")
            }

            fn visit_u64<E>(self, count: u64) -> std::result::Result<TopicEntry, E> {
                Ok(TopicEntry::Count(count.try_into().unwrap_or(usize::MAX)))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> std::result::Result<TopicEntry, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(TopicEntry::Replicas)
            }
        }

        deserializer.deserialize_any(Either)
    }
}

impl<T> Default for ByTopic<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> std::ops::Deref for ByTopic<T> {
    type Target = BTreeMap<String, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByTopic<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ByTopic<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a key for each topic")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> std::result::Result<Self, A::Error> {
        while let Some(name) = entries.next_key()? {
            match self.0.entry(name) {
                Entry::Vacant(slot) => slot.insert(entries.next_value()?),
                Entry::Occupied(slot) => {
                    return Err(de::Error::custom(format_args!("topic {:?} is listed twice", slot.key())));
                }
            };
        }
        Ok(self)
    }
}
