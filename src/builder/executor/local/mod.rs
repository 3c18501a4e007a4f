//! Building on this machine.

pub mod develop;
mod incremental;
mod kept_build;
mod pipeline;
mod realize;
mod resume;
pub mod run;
mod shell;
