//! Builds AMD's ROCm stack from source. The interface is the command line; see `docs/`.

#[macro_use]
mod diagnostic;

mod audit;
mod author;
mod build_system;
mod builder;
mod cache;
mod cli;
mod config;
mod digest;
mod document;
mod elf;
mod environment;
mod export;
mod files;
mod gpu;
mod host;
mod ops;
mod pack;
mod plan;
mod recipe;
mod reproduce;
mod root;
mod sbom;
mod source;
mod store;
#[cfg(any(test, fuzzing))]
pub mod testing;
mod text;
mod toolchain;

pub use cli::main;
