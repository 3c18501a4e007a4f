//! Where the host's dynamic loader finds a library.

mod ld_cache;
mod search;
mod setup;
mod trace;

pub use search::{RunPaths, Search, Via, find, folders};
pub use setup::Loader;
pub use trace::trace;
