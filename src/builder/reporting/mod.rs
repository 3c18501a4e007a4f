//! What a user is told about a build: its log, its measurements, and why it failed.

pub mod diagnosis;
pub mod log;
pub mod missing;
pub mod tail;
pub mod timings;
pub mod trace;
