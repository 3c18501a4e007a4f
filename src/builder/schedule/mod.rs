//! What has to be built, in which order, and with how many jobs.

pub mod forecast;
pub mod jobserver;
pub mod queue;
pub mod scheduler;
