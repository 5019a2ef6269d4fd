//! Who joined, who left and who asked for a rebalance, for the leader's line.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::rebalance::list;
use crate::{Cause, Group};

#[derive(Default)]
pub(crate) struct Roll {
    /// The last generation's members, if this member led it.
    members: Option<BTreeSet<String>>,
    /// It has led since its last assignment.
    has_led: bool,
}

impl Roll {
    pub fn note_assignment(&mut self) {
        if !std::mem::take(&mut self.has_led) {
            self.members = None;
        }
    }

    /// Generations may have passed without this member.
    pub fn forget(&mut self) {
        self.members = None;
    }

    /// A new leader knows only what the members say of themselves.
    pub fn call(&mut self, group: &Group, line: &mut String) {
        let present = || (0..).zip(&group.members).map(|(at, it)| (&group.member_ids[at], it.cause));
        let members: BTreeSet<_> = present().map(|(id, _)| id.to_owned()).collect();
        let before = self.members.take();
        let is_new = |id: &str, cause: Option<Cause>| {
            cause.is_some_and(Cause::is_entry) || before.as_ref().is_some_and(|before| !before.contains(id))
        };
        let mut name = |what: &str, mut ids: Vec<&str>, cause: Option<Cause>| {
            if !ids.is_empty() {
                ids.sort_unstable();
                let reason = cause.map(|cause| format!(" ({})", cause.reason())).unwrap_or_default();
                let _ = write!(line, "; {what}: {}{reason}", list(&ids));
            }
        };
        let with = |cause, as_new| {
            present().filter(|&(id, it)| it == cause && is_new(id, it) == as_new).map(|it| it.0).collect()
        };
        let causes = || Cause::ALL.iter().copied().map(Some);
        causes().chain([None]).for_each(|cause| name("joined", with(cause, true), cause));
        name("left", before.iter().flat_map(|it| it.difference(&members)).map(|id| &id[..]).collect(), None);
        for cause in causes().filter(|&cause| cause != Some(Cause::Followed)) {
            name("asked", with(cause, false), cause);
        }
        (self.members, self.has_led) = (Some(members), true);
    }
}
