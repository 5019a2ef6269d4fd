//! What a consumer knows of loads under `balance=load`, and when as leader it acts on them.
//!
//! The leader measures every partition, since it alone can tell whether a rebalance would help. So that its
//! knowledge outlives it, it deals the loads out in the assignments. Each member goes on measuring those that
//! it *carries*, and sends them back when it joins.

mod meter;
mod series;
mod vigil;

pub(crate) use meter::Meter;
pub(crate) use vigil::Vigil;
