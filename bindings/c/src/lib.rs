//! The C interface. `include/stickyrack.h` is generated from this crate, and opens with the
//! conventions that every function follows (they are written in `cbindgen.toml`).
//!
//! To add a function, wrap its body in [`status::call`], read its pointers through [`input`],
//! write results through [`stickyrack_buffer`], and keep objects in a [`handles::Handles`].
//! Then run `ci/steps/c header`.

// Types have their C names, so that one search finds both sides.
#![allow(non_camel_case_types)]
// Every function has the same contract: the conventions at the top of the header.
#![allow(clippy::missing_safety_doc)]

mod assign;
mod assignor;
mod buffer;
mod coordinator;
mod handles;
mod input;
mod leader;
mod membership;
mod span;
mod status;

pub use assign::*;
pub use assignor::*;
pub use buffer::*;
pub use coordinator::*;
pub use leader::*;
pub use membership::*;
pub use span::*;
pub use status::*;
