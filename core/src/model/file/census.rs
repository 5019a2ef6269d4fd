//! A first pass over a group file that only counts, so that a limit is met before memory is spent.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::Result;
use crate::model::group::Limit;

#[derive(Deserialize)]
struct Census {
    #[serde(default)]
    topics: Size,
    #[serde(default)]
    members: Members,
}

#[derive(Deserialize)]
struct Member {
    #[serde(default)]
    topics: Size,
}

/// A number's value, an array's length, or the sum over an object's values.
#[derive(Default)]
struct Size(usize);

#[derive(Default)]
struct Members {
    count: usize,
    subscriptions: usize,
}

/// A file of the wrong shape passes here, for the second pass to explain.
pub(super) fn check_limits(text: &str) -> Result<()> {
    let Ok(Census { topics, members }) = serde_json::from_str(text) else { return Ok(()) };
    Limit::MEMBERS.check(members.count)?;
    Limit::PARTITIONS.check(topics.0)?;
    Limit::SUBSCRIPTIONS.check(members.subscriptions)
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Self(0))
    }
}

impl<'de> Visitor<'de> for Size {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a count, an array or an object")
    }

    fn visit_u64<E>(self, count: u64) -> std::result::Result<Self, E> {
        Ok(Self(count.try_into().unwrap_or(usize::MAX)))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> std::result::Result<Self, A::Error> {
        while let Some(IgnoredAny) = items.next_element()? {
            self.0 += 1;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> std::result::Result<Self, A::Error> {
        while let Some((IgnoredAny, Self(size))) = entries.next_entry()? {
            self.0 = self.0.saturating_add(size);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of members")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> std::result::Result<Self, A::Error> {
        while let Some(Member { topics }) = items.next_element()? {
            self.count += 1;
            self.subscriptions = self.subscriptions.saturating_add(topics.0);
        }
        Ok(self)
    }
}
