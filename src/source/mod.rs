//! Sources: getting them, and making a source folder of them.

mod archive;
pub mod debian;
mod downloads;
mod fetch;
pub mod git;
pub mod http;
mod limits;
mod mirror;
mod nar;
mod patch;
mod prepare;
mod substitute;
mod unpack;

pub use fetch::Fetcher;
pub use prepare::{adapt, level_times, unpack_all};
pub use unpack::unpack;
