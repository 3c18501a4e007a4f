//! Builds AMD's ROCm stack from source. The interface is the command line; see `docs/`.

#[macro_use]
mod diagnostic;

mod audit;
mod author;
mod build_system;
mod builder;
mod cache;
mod child;
mod cli;
mod config;
mod diff;
mod digest;
mod document;
mod elf;
mod environment;
mod event;
mod export;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gpu;
mod host;
mod key;
mod mirror;
mod once;
mod ops;
mod pack;
mod plan;
#[cfg(test)]
mod properties;
mod recipe;
mod reproduce;
mod root;
mod sbom;
mod source;
mod store;
mod suggest;
mod text;
mod toolchain;

pub use cli::main;
