//! The commands that a build runs.

pub mod device_jobs;
pub mod flags;
pub mod omission;
pub mod patches;
pub mod phase;
pub mod preload;
mod source;
pub mod step;
pub mod systems;
