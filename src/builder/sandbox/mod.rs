//! What a build can see and change, and how the host enforces that.

pub mod bubblewrap;
pub mod confine;
pub mod isolation;
mod launch;
pub mod layout;
pub mod prefixes;
mod prepare;
pub mod setup;
pub mod standby;
pub mod variables;
mod view;

pub use view::Sandbox;
