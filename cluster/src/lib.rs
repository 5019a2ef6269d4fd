//! Connections to a Kafka cluster. All I/O blocks, has a deadline, and ends when a [`Shutter`] is shut.
//!
//! ```no_run
//! use std::time::{Duration, Instant};
//!
//! use kafka_protocol::messages::ListGroupsRequest;
//! use stickyrack_cluster::{Connector, Shutter};
//!
//! let connector = Connector::new([("bootstrap.servers", "kafka:9093"), ("security.protocol", "SSL")], None)?;
//! let deadline = Instant::now() + Duration::from_secs(10);
//! let broker = connector.connect_any(connector.bootstrap(), &Shutter::default(), deadline)?;
//! let groups = broker.call(0..=5, |_version| ListGroupsRequest::default(), deadline)?.groups;
//! # Ok::<(), stickyrack_cluster::Error>(())
//! ```

#![forbid(unsafe_code)]

mod address;
mod connection;
mod connector;
mod decode;
mod error;
mod request;
mod sasl;
mod settings;
mod shutter;
mod stream;
mod tls;

pub use address::Address;
pub use connection::{Connection, Pending};
pub use connector::Connector;
pub use error::{Error, ErrorKind, Result};
pub use request::Request;
pub use sasl::{Token, TokenSource};
pub use shutter::Shutter;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One thread's panic must not become another's.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
