//! The group member: events go in, and commands come out.

mod commands;
mod events;
mod handle;
mod position;
mod queries;
mod replies;
mod settings;

pub use commands::*;
pub use events::*;
pub use handle::*;
pub use position::*;
pub use queries::*;
pub use replies::*;
