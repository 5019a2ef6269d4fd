//! Every decision that stickyrack makes. No I/O, clock, threads or global state.
//!
//! A leader fills a [`Group`], and an [`Assignor`] turns it into a [`Rebalance`]:
//!
//! ```
//! use stickyrack_core::{Assignor, MemberInfo, Options};
//!
//! let mut assignor = Assignor::new(Options::default());
//! let group = assignor.begin();
//! let orders = group.add_topic("orders", 6)?;
//! for id in ["a", "b"] {
//!     group.add_member(MemberInfo { id, ..MemberInfo::default() })?.subscribe(orders)?;
//! }
//! let rebalance = assignor.assign(0)?;
//! assert_eq!(rebalance.assignment(0).count(), 3);
//! # Ok::<(), stickyrack_core::Error>(())
//! ```

#![forbid(unsafe_code)]

mod assignor;
pub mod bridge;
mod buffers;
pub mod coordinator;
mod error;
pub mod file;
mod flow;
mod group;
mod handover;
mod ledger;
mod options;
mod problem;
mod rebalance;
mod standing;
mod stats;
mod strategy;
pub mod wire;

pub use assignor::Assignor;
pub use error::{Error, ErrorKind, Result};
pub use group::{Group, Limit, MemberBuilder, MemberInfo, RackId, TopicId};
pub use options::{DEFAULT_WEIGHT, Locality, MAX_WEIGHT, Options, Spread, Strategy};
pub use rebalance::{MemberSummary, Rebalance, Score};
pub use stats::Report;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
