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
pub mod coordinator;
mod leader;
mod loads;
pub mod member;
mod model;
pub mod wire;
pub mod workers;

pub use assignor::Assignor;
pub use leader::rebalance::{LoadScore, MemberSummary, Rebalance, Score};
pub use model::cause::Cause;
pub use model::error::{Error, ErrorKind, Result};
pub use model::file;
pub use model::group::{Group, Limit, MemberBuilder, MemberInfo, RackId, TopicId};
pub use model::metrics::{Nearness, Sample};
pub use model::options::{Balance, DEFAULT_WEIGHT, Host, Locality, MAX_WEIGHT, Options, Spread, Strategy};
pub use model::stats::Report;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
