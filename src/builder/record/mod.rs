//! What a build leaves behind besides its output: its log, measurements and provenance.

pub mod diagnosis;
pub mod log;
pub mod missing;
pub mod provenance;
pub mod timings;
pub mod trace;
