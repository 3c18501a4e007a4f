//! Sources: getting them, and making a source folder of them.

pub mod archive;
pub mod debian;
mod downloads;
mod fetch;
pub mod folder;
pub mod git;
pub mod http;
mod limits;
mod mirror;
mod nar;
mod netrc;
mod prepare;
mod reference;
pub mod refusal;
mod substitute;
mod unpack;

pub use fetch::{Fetcher, bump_hint};
pub use prepare::{level_times, unpack_all};
pub use reference::resolve_commit;
pub use substitute::substitute;
pub use unpack::unpack;
