//! Building on this machine.

pub mod develop;
pub mod kept_build;
pub mod pipeline;
pub mod resume;
pub mod shell;
