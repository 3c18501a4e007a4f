//! Sources: getting them, and making a source folder of them.

pub mod archive;
mod checkout;
mod commit;
pub mod debian;
mod downloads;
mod fetch;
pub mod folder;
pub mod git;
pub mod http;
mod layout;
mod limits;
mod mirror;
pub mod nar;
mod netrc;
pub mod patch;
mod prepare;
pub mod refusal;
mod substitute;
mod unpack;

pub use checkout::layout_of_folder;
pub use commit::{Wanted, find_commit};
pub use fetch::{Fetcher, bump_hint};
pub use prepare::{date_edit, ensure_no_pointers, unpack_all};
pub use substitute::{Mismatch, editable_files, edited_files, substitute};
pub use unpack::unpack;
