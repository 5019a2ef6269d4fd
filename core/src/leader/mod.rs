//! The leader's step: from a group to what each member gets in this round.

pub(crate) mod carriers;
pub(crate) mod flow;
pub(crate) mod handover;
pub(crate) mod ledger;
pub(crate) mod problem;
pub(crate) mod rebalance;
pub(crate) mod roll;
pub(crate) mod strategy;
