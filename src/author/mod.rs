//! Tools for those who write recipes.

pub mod bump;
mod compilers;
mod file_name;
pub mod lint;
pub mod lint_releases;
pub mod new;
mod origins;
pub mod start;
pub mod tables;
