//! The commands that a build runs.

pub mod flags;
pub mod interception;
pub mod omission;
pub mod patches;
pub mod phase;
pub mod preload;
mod source;
pub mod step;
pub mod systems;
