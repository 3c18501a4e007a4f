//! TOML files that users write, and errors that point into them.

pub mod conflict;
mod file;
mod parse_error;
mod search_path;
pub mod shorthand;
mod string_type;

pub use file::{Document, Place};
pub use search_path::SearchPath;
pub(crate) use string_type::string_type;
