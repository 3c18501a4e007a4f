//! A local folder as a source. It is archived, so that it has a digest as any other source has.

mod archive;
mod listing;

pub use archive::digest;
pub(super) use archive::{restore_times, write_archive};
pub use listing::Listing;
