//! A whole group as two flat arrays, so that a binding crosses into Rust once.
//!
//! `ints` is read front to back. A `text` or `blob` is one int, a length (-1 for null where marked
//! `?`), and takes that many of `bytes`. Topics and racks are positions in their tables.
//!
//! ```text
//! rack_count   { text }
//! topic_count  { text name, partitions (-1: no metadata), listed (0 or 1),
//!                if listed, for each partition: replica_count { rack, or -1 if unknown } }
//! member_count { text id, text? instance_id, form,
//!                form 0: blob subscription
//!                form 1: text? rack, generation, blob? user_data,
//!                        topic_count (-1: as the member before) { topic },
//!                        owned_count { topic, partition } }
//! ```
//!
//! The layout is private between the core and the wrappers of the same release.

use super::{Group, Limit, MemberInfo, RackId, TopicId};
use crate::{Error, Result};

struct Flat<'a> {
    ints: &'a [i32],
    bytes: &'a [u8],
}

#[cold]
fn malformed(what: &str) -> Error {
    Error::input(format!("malformed flat group: {what}"))
}

impl<'a> Flat<'a> {
    #[inline]
    fn int(&mut self) -> Result<i32> {
        self.ints.split_off_first().copied().ok_or_else(|| malformed("too few ints"))
    }

    #[inline]
    fn ints(&mut self, count: usize) -> Result<&'a [i32]> {
        self.ints.split_off(..count).ok_or_else(|| malformed("too few ints"))
    }

    #[inline]
    fn optional_count(&mut self) -> Result<Option<usize>> {
        Ok(usize::try_from(self.int()?).ok())
    }

    #[inline]
    fn count(&mut self) -> Result<usize> {
        self.optional_count()?.ok_or_else(|| malformed("a negative count"))
    }

    fn optional_blob(&mut self) -> Result<Option<&'a [u8]>> {
        let len = self.optional_count()?;
        len.map(|len| self.bytes.split_off(..len).ok_or_else(|| malformed("too few bytes"))).transpose()
    }

    fn optional_text(&mut self) -> Result<Option<&'a str>> {
        let blob = self.optional_blob()?;
        blob.map(str::from_utf8).transpose().map_err(|_| Error::input("a name is not valid UTF-8"))
    }

    fn text(&mut self) -> Result<&'a str> {
        self.optional_text()?.ok_or_else(|| Error::input("a name is null"))
    }
}

impl Group {
    /// Fills an empty group.
    pub fn read_flat(&mut self, ints: &[i32], bytes: &[u8]) -> Result<()> {
        let flat = &mut Flat { ints, bytes };
        self.flat_racks.clear();
        for _ in 0..flat.count()? {
            let rack = self.rack(flat.text()?);
            self.flat_racks.push(rack);
        }
        let topics = flat.count()?;
        for position in 0..topics {
            self.read_topic(flat, position)?;
        }
        let members = flat.count()?;
        Limit::MEMBERS.check(members)?;
        for _ in 0..members {
            self.read_member(flat, topics)?;
        }
        if flat.ints.is_empty() { Ok(()) } else { Err(malformed("too many ints")) }
    }

    fn read_topic(&mut self, flat: &mut Flat, position: usize) -> Result<()> {
        let name = flat.text()?;
        let partitions = flat.optional_count()?;
        let start = self.layout_of.len();
        let topic = match partitions {
            Some(partitions) => self.add_topic(name, partitions)?,
            None => self.topic(name),
        };
        if topic.index() != position {
            return Err(Error::input(format!("topic {name:?} is listed twice")));
        }
        if flat.int()? == 0 {
            return Ok(());
        }
        for layout in &mut self.layout_of[start..] {
            let replicas = flat.count()?;
            let racks = flat.ints(replicas)?;
            if !racks.iter().all(|&rack| rack == -1 || (rack as usize) < self.flat_racks.len()) {
                return Err(malformed("no such rack"));
            }
            let id = |&rack: &i32| self.flat_racks.get(rack as usize).copied().unwrap_or(RackId::UNKNOWN);
            *layout = self.layouts.intern(racks.iter().map(id));
        }
        Ok(())
    }

    fn read_member(&mut self, flat: &mut Flat, topics: usize) -> Result<()> {
        let (id, instance_id) = (flat.text()?, flat.optional_text()?);
        if flat.int()? == 0 {
            return self.add_member_bytes(id, instance_id, flat.optional_blob()?.unwrap_or_default());
        }
        let (rack, generation, user_data) = (flat.optional_text()?, flat.int()?, flat.optional_blob()?);
        let mut member = self.add_member(MemberInfo {
            id,
            instance_id,
            rack,
            generation,
            user_data,
            ..MemberInfo::default()
        })?;
        let topic_at = |position: i32| {
            let is_listed = (position as usize) < topics;
            is_listed.then_some(TopicId(position as u32)).ok_or_else(|| malformed("no such topic"))
        };
        match flat.optional_count()? {
            None => member.subscribe_like_last()?,
            Some(count) => {
                flat.ints(count)?.iter().try_for_each(|&topic| member.subscribe(topic_at(topic)?))?
            }
        }
        let owned = flat.count()?;
        for &[topic, partition] in flat.ints(owned * 2)?.as_chunks().0 {
            member.own(topic_at(topic)?, partition);
        }
        Ok(())
    }
}
