//! What a member remembers from one generation to the next, and the subscription made from it.

use crate::loads::Meter;
use crate::wire::{self, Sent, UserData, check_name, java_order};
use crate::{Cause, Options, Result};

pub(crate) struct Memory {
    pub generation: i32,
    assigned: Vec<(String, i32)>,
    /// Withheld partitions whose home this member is. It claims them again in round two.
    awaited: Vec<(String, i32)>,
    pub must_rejoin: bool,
    pub round_two_follows: bool,
    /// Topics that the last leader may not describe.
    pub unseen: Vec<(String, i32)>,
    /// The sizes of such topics, which the member sends from then on.
    pub sizes: Vec<(String, i32)>,
    /// Why it is joining.
    pub cause: Option<Cause>,
    /// Its own cause in the earlier rounds of this handover, which are over too soon for an observer to see.
    first_cause: Option<Cause>,
    pub meter: Meter,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            generation: -1,
            assigned: Vec::new(),
            awaited: Vec::new(),
            must_rejoin: false,
            round_two_follows: false,
            unseen: Vec::new(),
            sizes: Vec::new(),
            cause: None,
            first_cause: None,
            meter: Meter::default(),
        }
    }
}

fn wire_order(a: &(&str, i32), b: &(&str, i32)) -> std::cmp::Ordering {
    java_order(a.0, b.0).then(a.1.cmp(&b.1))
}

/// The same set gives the same bytes: a broker rebalances when a member's bytes change.
fn as_set<'a>(partitions: impl IntoIterator<Item = (&'a str, i32)>) -> Vec<(&'a str, i32)> {
    let mut set = Vec::from_iter(partitions);
    set.sort_unstable_by(wire_order);
    set.dedup();
    set
}

/// No broker has a topic whose name does not fit the protocol.
fn keep<'a>(partitions: impl IntoIterator<Item = (&'a str, i32)>) -> Vec<(String, i32)> {
    let writable = partitions.into_iter().filter(|(topic, _)| check_name("topic", topic).is_ok());
    writable.map(|(topic, partition)| (topic.to_owned(), partition)).collect()
}

fn borrow(partitions: &[(String, i32)]) -> impl Iterator<Item = (&str, i32)> {
    partitions.iter().map(|(topic, partition)| (topic.as_str(), *partition))
}

impl Memory {
    pub fn update<'a>(
        &mut self,
        generation: i32,
        partitions: impl IntoIterator<Item = (&'a str, i32)>,
        note: &UserData,
    ) {
        let own_cause = self.cause.filter(|it| !it.is_consequence()).or(self.first_cause);
        *self = Self {
            generation: generation.max(-1),
            assigned: keep(partitions),
            awaited: keep(note.previous.and_then(wire::Partitions::pairs).unwrap_or_default()),
            must_rejoin: note.must_rejoin,
            round_two_follows: note.round_two_follows,
            unseen: keep(note.unseen.and_then(wire::Partitions::pairs).unwrap_or_default()),
            sizes: std::mem::take(&mut self.sizes),
            cause: None,
            first_cause: own_cause.filter(|_| note.round_two_follows),
            meter: std::mem::take(&mut self.meter),
        };
    }

    /// See [`Meter::reassign`].
    pub fn watch_loads<'a>(
        &'a mut self,
        note: &UserData,
        led: impl Iterator<Item = (&'a str, i32, Option<wire::Reading>)>,
    ) {
        self.meter.reassign(borrow(&self.assigned), note.loads, led);
    }

    /// Whatever was assigned and is no longer owned is sent as `previous`.
    pub fn write_user_data(
        &self,
        options: &Options,
        is_owned: impl Fn(&(&str, i32)) -> bool,
        out: &mut Vec<u8>,
    ) {
        let dropped = borrow(&self.assigned).filter(|partition| !is_owned(partition));
        let sent = Sent {
            generation: self.generation,
            previous: &as_set(dropped.chain(borrow(&self.awaited))),
            sizes: &as_set(borrow(&self.sizes)),
            causes: self.cause.map(|cause| (cause, self.first_cause)),
            is_in_round_two: self.round_two_follows,
            loads: &Vec::from_iter(self.meter.carried()),
        };
        wire::write_subscription_user_data(options, &sent, out);
    }

    pub fn write_subscription<'a>(
        &self,
        options: &Options,
        topics: impl IntoIterator<Item = &'a str>,
        rack: Option<&str>,
        owned: impl IntoIterator<Item = (&'a str, i32)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut topics = Vec::from_iter(topics);
        topics.sort_unstable_by(|a, b| java_order(a, b));
        topics.dedup();
        let owned = as_set(owned);
        let rack = rack.filter(|rack| !rack.is_empty());
        topics
            .iter()
            .chain(owned.iter().map(|(topic, _)| topic))
            .try_for_each(|name| check_name("topic", name))?;
        check_name("rack", rack.unwrap_or_default())?;
        let is_owned =
            |partition: &(&str, i32)| owned.binary_search_by(|it| wire_order(it, partition)).is_ok();
        let user_data = |out: &mut Vec<u8>| self.write_user_data(options, is_owned, out);
        wire::write_subscription(&topics, user_data, &owned, self.generation, rack, out);
        Ok(())
    }
}
