//! The commands that a build runs.

pub mod clock;
pub mod device_links;
pub mod phase;
pub mod step;
pub mod systems;
