//! Who joined, who left and who asked for a rebalance, for the leader's line.

use std::fmt::Write;

use super::rebalance::list;
use crate::model::buffers::Names;
use crate::{Cause, Group};

#[derive(Default)]
pub(crate) struct Roll {
    members: Names,
    /// Whether `members` are the last generation's: this member led it.
    is_current: bool,
    /// It has led since its last assignment.
    has_led: bool,
}

impl Roll {
    pub fn note_assignment(&mut self) {
        self.is_current &= std::mem::take(&mut self.has_led);
    }

    /// Generations may have passed without this member.
    pub fn forget(&mut self) {
        self.is_current = false;
    }

    /// A new leader knows only what the members say of themselves.
    pub fn call(&mut self, group: &Group, line: &mut String) {
        let (mut joined, mut asked, mut stayed) = (Vec::new(), Vec::new(), 0);
        for (at, member) in (0..).zip(&group.members) {
            let id = &group.member_ids[at];
            let was_there = !self.is_current || self.members.find(id.as_bytes()).is_some();
            stayed += usize::from(was_there);
            if !was_there || member.cause.is_some_and(Cause::is_entry) {
                joined.push((member.cause, id));
            } else if member.cause.is_some_and(|cause| cause != Cause::Followed) {
                asked.push((member.cause, id));
            }
        }
        name(line, "joined", joined);
        if self.is_current && stayed < self.members.len() {
            let before = (0..self.members.len() as u32).map(|at| &self.members[at]);
            let left = before.filter(|id| group.member_ids.find(id.as_bytes()).is_none());
            name(line, "left", left.map(|id| (None, id)).collect());
        }
        name(line, "asked", asked);

        self.members.clear();
        (0..group.members.len() as u32).for_each(|at| _ = self.members.intern(&group.member_ids[at]));
        (self.is_current, self.has_led) = (true, true);
    }
}

fn name(line: &mut String, what: &str, mut members: Vec<(Option<Cause>, &str)>) {
    members.sort_unstable_by_key(|&(cause, id)| (cause.map_or(u8::MAX, |cause| cause as u8), id));
    for alike in members.chunk_by(|a, b| a.0 == b.0) {
        let _ = write!(line, "; {what}: {}", list(&Vec::from_iter(alike.iter().map(|it| it.1))));
        if let Some(cause) = alike[0].0 {
            let _ = write!(line, " ({})", cause.reason());
        }
    }
}
