//! Every decision that stickyrack makes. No I/O, clock, threads or global state.

#![forbid(unsafe_code)]
