//! The commands that a build runs.

pub mod clock;
pub mod device_links;
pub mod patches;
pub mod phase;
mod source;
pub mod step;
pub mod systems;
