//! The group file, and the plain `assign` over it. docs/formats.md describes both.

mod census;
mod entries;
mod json;
mod output;

pub use entries::{ByTopic, GroupFile, MemberEntry, TopicEntry};
pub use json::from_json;
pub(crate) use output::write_group;

use crate::{Assignor, DEFAULT_WEIGHT, Error, Options, Result};

/// Assigns a group file's text, and gives `target`, `assignment`, `revoke`, `score`, `current` and
/// `warnings` as JSON.
pub fn assign_json(text: &str, options: &Options) -> Result<String> {
    let file = GroupFile::parse(text)?;
    file.check(options)?;
    let mut assignor = Assignor::stateless(options.clone());
    file.load(assignor.begin())?;
    drop(file);
    Ok(output::write_result(assignor.assign(0)?))
}

impl GroupFile {
    /// Refuses what these options cannot honour.
    pub fn check(&self, options: &Options) -> Result<()> {
        if options.weight != DEFAULT_WEIGHT {
            return Err(Error::option("weight is each member's own: set it on the members of the group"));
        }
        if options.host.name().is_some() {
            return Err(Error::option("host is each member's own: set it on the members of the group"));
        }
        let is_weighted = |member: &MemberEntry| member.weight.is_some_and(|weight| weight != DEFAULT_WEIGHT);
        match self.members.iter().position(is_weighted) {
            Some(index) if !options.strategy.is_sticky() => {
                Err(options.strategy.refuse("a weight").at(format_args!("members[{index}].weight")))
            }
            _ => Ok(()),
        }
    }
}
