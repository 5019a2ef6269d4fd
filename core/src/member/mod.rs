//! A group's member.

pub(crate) mod memory;
