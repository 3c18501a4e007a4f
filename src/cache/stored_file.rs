//! A file in the listing of a cache.

use jiff::Timestamp;

#[derive(Clone, PartialEq)]
pub struct StoredFile {
    /// Relative to the cache, as in `entries/KEY.json`.
    pub name: String,
    pub size: u64,
    pub modified: Timestamp,
}
