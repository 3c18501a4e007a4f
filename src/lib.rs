//! Builds AMD's ROCm stack from source. The interface is the command line; see `docs/`.

mod audit;
mod author;
mod build;
mod cache;
mod child;
mod cli;
mod digest;
mod doctor;
mod document;
mod elf;
mod environment;
mod export;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod host;
mod plan;
mod profile;
#[cfg(test)]
mod properties;
mod recipe;
mod report;
mod reproduce;
mod root;
mod ship;
mod slurm;
mod source;
mod store;
mod suggest;
mod target;
mod toolchain;

pub use cli::main;
