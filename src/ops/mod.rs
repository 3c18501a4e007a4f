//! Operations: one for each verb. Each takes a `Context` and its options, sends events while it
//! works, and returns a `Report`, which is what `--json` prints.

pub mod audit;
pub mod bump;
pub mod consumer;
mod context;
pub mod develop;
pub mod diff;
pub mod doctor;
pub mod env;
mod estimate;
pub mod export;
pub mod fetch;
pub mod gc;
pub mod graph;
mod handoff;
pub mod install;
pub mod keygen;
pub mod lint;
pub mod list;
pub mod lock;
pub mod log;
pub mod matrix;
pub mod mirror;
pub mod module;
pub mod new;
pub mod pack;
pub mod path;
pub mod plan;
mod planning;
pub mod provenance;
pub mod push;
mod repair;
pub mod reproduce;
pub mod request;
pub mod rollback;
pub mod run;
pub mod sbom;
pub mod shell;
pub mod show;
pub mod slurm_job;
pub mod sync;
pub mod test;
pub mod uninstall;
pub mod verify;

pub use context::{Context, LockUse};
pub use handoff::Handoff;
